import pytest

from tests.graph.sample import Sample

PLUS = """
    package p;
    import com.baomidou.mybatisplus.core.conditions.query.LambdaQueryWrapper;
    import com.baomidou.mybatisplus.core.mapper.BaseMapper;
    import com.baomidou.mybatisplus.core.toolkit.Wrappers;
    import com.baomidou.mybatisplus.extension.service.IService;
    import com.baomidou.mybatisplus.extension.service.impl.ServiceImpl;
    class Bike {} class Dock {} class Search {} class BikeForm {}
    interface DockMapper extends BaseMapper<Dock> {}
    interface BikeMapper extends BaseMapper<Bike> {
        default List<Bike> selectList(Search search) { return selectList(new LambdaQueryWrapper<Bike>().eq(a, b)); }
        @Select("select * from t_bike") @Results(@Result(many = @Many(select = "rides"))) Bike full();
        @Select("select * from rides") List<Object> rides();
        @SelectProvider(type = Builder.class, method = "build") int built();
    }
    class Builder {
        String build() { return new SQL() {{ SELECT("*"); FROM("locks l"); JOIN("keys k on 1 = 1"); }}.toString(); }
    }
    interface Bikes extends IService<Bike> { void save(BikeForm form); void remove(Long id); }
    class BikesImpl extends ServiceImpl<BikeMapper, Bike> implements Bikes {
        DockMapper docks;
        public void save(BikeForm form) { docks.selectById(1); this.save(new Bike()); }
        public void remove(Long id) { docks.deleteById(id); }
    }
    class Importer extends AnalysisEventListener<BikeForm> {
        Bikes bikes = SpringUtil.getBean(Bikes.class);
        @Override public void invoke(BikeForm row, Context context) { bikes.save(row); }
    }
    class Users implements UserDetailsService {
        DockMapper docks;
        public Object loadUserByUsername(String name) { return docks.selectOne(null); }
    }
    interface Paged<T> extends BaseMapper<T> {
        default void page(Search search) { page(search, null); }
        default void page(Search search, Object order) { selectList(null); }
    }
    class DockSearch extends Search {}
    interface PagedDocks extends Paged<Dock> { default void page(DockSearch search, Long owner) { page(search); } }
    class Cached {
        DockMapper docks;
        LoadingCache<Long, Dock> cache = Caffeine.newBuilder().build(id -> docks.selectById(id));
        Dock one() { return cache.get(1); }
    }
    abstract class Pricing { void charge() {} }
    class DockPricing extends Pricing { DockMapper docks; @Override void charge() { docks.updateById(null); } }
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("mapper.selectList(new Search());", "t_bike"),
        ("bikes.save(new BikeForm());", "t_dock > t_bike"),
        ("bikes.save(new Bike());", "> t_bike"),
        ("bikes.remove(Wrappers.<Bike>lambdaQuery().eq(a, b));", "> t_bike"),
        ("ids.forEach(bikes::removeById);", "> t_bike"),
        ("bikes.lambdaQuery().eq(a, b).one();", "t_bike"),
        ("bikes.getBaseMapper().rides();", "rides"),
        ("Db.lambdaQuery(Dock.class).list();", "t_dock"),
        ("paged.page(new DockSearch(), id);", "t_dock"),
        ("new Cached().one();", "t_dock"),
        ("queue.add(new Importer());", ""),
        ("mapper.full();", "rides t_bike"),
        ("mapper.built();", "keys locks"),
        ("EasyExcel.read(file, new Importer()).doRead();", "t_dock > t_bike"),
        ("manager.authenticate(token);", "t_dock"),
        ('pricings.get("dock").charge();', "> t_dock"),
        ('jdbc.update("{call close_dock(?)}");', "?"),
    ],
)
def test_mybatis_plus_and_what_spring_calls_back(body, expected):
    controller = f"""
        package p;
        import com.baomidou.mybatisplus.extension.toolkit.Db;
        @RestController class Desk {{
            Bikes bikes; BikeMapper mapper; PagedDocks paged; Long id;
            AuthenticationManager manager; Map<String, Pricing> pricings;
            @PostMapping("/") void handle() {{ {body} }}
        }}
    """
    settings = "mybatis-plus:\n  global-config:\n    db-config:\n      tablePrefix: t_\n"
    assert Sample({"p/M.java": PLUS, "p/D.java": controller, "application.yml": settings}).tables("POST /") == expected


def test_a_path_has_the_prefixes_of_its_applications_settings():
    controller = '@RestController @RequestMapping("${shop.prefix}") class A { @GetMapping("/a") void a() {} }'
    settings = """
        spring:
          profiles:
            active: @profile@
          thymeleaf:
            prefix: /templates
        shop:
          prefix: ${PREFIX:/v1}
    """
    configurer = """
        class Paths { void configurePathMatch(PathMatchConfigurer paths) {
            paths.addPathPrefix("/rest", HandlerTypePredicate.forAnnotation(RestController.class));
        } }
        @Controller class Home { @GetMapping("/home") void home() {} }
    """
    files = {
        "one/src/main/java/A.java": controller,
        "one/src/main/java/Paths.java": configurer,
        "one/src/main/resources/application.yml": settings,
        "one/src/main/resources/application-dev.properties": "server.servlet.context-path=/shop/",
        "two/src/main/java/B.java": '@Controller class B { @GetMapping("/b") void b() {} }',
        "two/src/main/resources/application.yml": "server:\n  port: 1",
        "jobs/src/main/resources/application.yml": "server.servlet.context-path: /jobs",
        "part/src/main/java/C.java": '@Controller class C { @GetMapping("/c") void c() {} }',
    }
    assert set(Sample(files).routes) == {"GET /shop/rest/v1/a", "GET /shop/home", "GET /b", "GET /shop/c"}


def test_an_interface_that_the_build_generates_has_the_routes_of_its_description():
    files = {
        "A.java": '@RestController @RequestMapping("/api") class A implements PetsApi { void listPets() {} }',
        "openapi.yml": "paths:\n  /pets:\n    get:\n      operationId: listPets\n    post:\n      operationId: add",
    }
    assert list(Sample(files).routes) == ["GET /api/pets"]


def test_a_model_attribute_runs_before_each_handler():
    controller = """
        @Controller class A {
            @ModelAttribute("types") Object types() { return jdbc.queryForList("select * from types"); }
            @GetMapping("/form") void form() {}
        }
    """
    assert Sample({"A.java": controller}).tables("GET /form") == "types"


def test_a_profile_is_not_active_for_being_part_of_the_active_ones_name():
    files = {
        "application.properties": "spring.profiles.active=preprod",
        "application-prod.properties": "server.servlet.context-path=/live",
        "application-preprod.properties": "server.servlet.context-path=/trial",
        "Home.java": '@RestController class Home { @GetMapping("/a") void a() {} }',
    }
    assert list(Sample(files).routes) == ["GET /trial/a"]


@pytest.mark.parametrize(("annotation", "bean"), [('@Service("mayDo")', "mayDo"), ("@Service", "accessRules")])
def test_pre_authorize_finds_its_bean_by_name(annotation, bean):
    text = f"""
{annotation} class AccessRules {{ boolean edit() {{ return jdbc.query("select 1 from roles"); }} }}
@RestController class Home {{ @PreAuthorize("@{bean}.edit()") @GetMapping("/a") void a() {{}} }}
"""
    assert Sample({"Home.java": text}).tables("GET /a") == "~ roles"
