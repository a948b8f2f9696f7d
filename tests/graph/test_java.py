from tests.graph.conftest import ask, route, tables

MYBATIS = {
    "web/src/main/java/w/UserController.java": """
        package w;
        import s.UserService;
        @RestController @RequestMapping(UserController.BASE + "/users")
        public class UserController {
            static final String BASE = "/api";
            @Autowired private UserService users;
            @GetMapping({"", "/all"}) public Object list() { return users.find("x"); }
            @GetMapping("/{id:\\\\d+}") public Object one(Long id) { return users.find(id); }
            @Audited @RequestMapping(value = "/{id}", method = RequestMethod.DELETE)
            public void remove() { users.remove(); }
            @PostMapping("/sorted") public Object sorted() { return users.sorted(); }
        }
    """,
    "web/src/main/java/w/Audit.java": """
        package w;
        @Aspect public class Audit {
            s.UserMapper mapper;
            @Pointcut("@annotation(w.Audited)") void audited() {}
            @After("audited()") public void after() { mapper.audit(); }
        }
    """,
    "core/src/main/java/s/UserService.java": """
        package s;
        public interface UserService { Object find(String name); Object find(Long id); void remove(); Object sorted(); }
    """,
    "core/src/main/java/s/UserServiceImpl.java": """
        package s;
        public class UserServiceImpl implements UserService {
            UserMapper mapper;
            public Object find(String name) { return mapper.search(name); }
            public Object find(Long id) { log.info("Loading user {} for display", id); return mapper.byId(id); }
            public void remove() { ((UserServiceImpl) AopContext.currentProxy()).hide(); }
            void hide() { mapper.remove(); }
            public Object sorted() { return mapper.sorted(); }
        }
    """,
    "core/src/main/java/s/UserMapper.java": """
        package s;
        public interface UserMapper {
            Object search(String name); Object byId(Long id); void remove(); Object sorted();
            @Insert({"<script>insert into audit_log (a)", "values (#{a})</script>"}) void audit();
        }
    """,
    "core/src/main/resources/UserMapper.xml": """
        <?xml version="1.0"?>
        <!DOCTYPE mapper PUBLIC "-//mybatis.org//DTD Mapper 3.0//EN" "http://mybatis.org/dtd/mybatis-3-mapper.dtd">
        <mapper namespace="s.UserMapper">
          <sql id="from">from users u left join depts d on d.id = u.dept_id</sql>
          <resultMap id="full" extends="s.Roles.withRoles" />
          <select id="search">select u.name <include refid="from" />
            <where><if test="a">and u.name = #{name}</if>
              <choose><when test="b">and 1 = 1</when><otherwise>and u.id in (select id from guests)</otherwise></choose>
            </where></select>
          <select id="byId" resultMap="full">select * from users where id in
            <foreach open="(" close=")">#{id}</foreach></select>
          <delete id="remove"><selectKey>select 1 from sequences</selectKey>update users <set>gone = 1,</set></delete>
          <select id="sorted">select id from users where ${filter}</select>
        </mapper>
    """,
    "core/src/main/resources/Roles.xml": """
        <mapper namespace="s.Roles">
          <resultMap id="withRoles"><collection select="ofUser" /></resultMap>
          <select id="ofUser">select name from roles</select>
        </mapper>
    """,
}


async def test_spring_and_mybatis(mapped):
    async with mapped(MYBATIS).open() as gateway:
        assert await tables(gateway, "GET /api/users") == ("depts guests users", "", "")
        assert await tables(gateway, "GET /api/users/all") == ("depts guests users", "", "")
        assert await tables(gateway, "GET /api/users/1") == ("roles users", "", "")
        assert await tables(gateway, "DELETE /api/users/1") == ("", "users", "audit_log")
        injected = await route(gateway, "POST /api/users/sorted")
        assert injected["reads"] == ["users"] and "UserMapper.xml:13" in injected["unresolved"][0]
        by_column = await ask(gateway, "link.trace_table", table="users", column="gone")
        assert [(each["method"], each["path"]) for each in by_column] == [
            ("DELETE", "/api/users/{id}"),
            ("GET", "/api/users/{id}"),
        ]
        trace = "java.lang.Error\n\tat java.base/java.util.List.get(List.java:5)"
        trace += "\n\tat s.UserServiceImpl.find(UserServiceImpl.java:5)"
        for message in ("INFO s.UserServiceImpl - Loading user 7 for display", trace):
            (found,) = await ask(gateway, "link.trace_log", message=message)
            assert (found["line"], found["routes"]) == (5, ["GET /api/users/{id}"])


ENTITIES = {
    "p/Shop.java": """
        package p;
        import com.baomidou.mybatisplus.core.mapper.BaseMapper;
        import com.baomidou.mybatisplus.extension.service.IService;
        import com.baomidou.mybatisplus.extension.service.impl.ServiceImpl;
        import org.springframework.data.jpa.repository.JpaRepository;
        import org.springframework.jdbc.core.JdbcTemplate;

        @TableName("t_coupon") class Coupon {}
        interface CouponMapper extends BaseMapper<Coupon> { @Select("select 1 from coupon_use") int used(); }
        interface Coupons extends IService<Coupon> { void expire(); }
        class CouponsImpl extends ServiceImpl<CouponMapper, Coupon> implements Coupons {
            public void expire() { baseMapper.used(); lambdaUpdate().set(a, b).update(); }
        }
        @Entity class PetType {}
        @Entity class Tag {}
        @Entity @Table(name = "pets") class Pet {
            @ManyToOne PetType type;
            @ManyToMany @JoinTable(name = "pet_tags") List<Tag> tags;
        }
        interface Pets extends JpaRepository<Pet, Long> {
            @Query("select count(p) from Pet p join p.tags t") int tagged();
        }
        abstract class Crud<T, R extends JpaRepository<T, Long>> {
            R repository;
            @GetMapping("/{id}") Object one(Long id) { return repository.findById(id); }
        }
        @RestController @RequestMapping("/pets") class PetController extends Crud<Pet, Pets> {
            Coupons coupons; JdbcTemplate jdbc;
            @GetMapping("/tagged") int tagged() { return repository.tagged(); }
            @PostMapping void add(Pet pet) { repository.save(pet); }
            @GetMapping("/coupons") Object list() { return coupons.list(); }
            @PutMapping("/coupons") void expire() { coupons.expire(); }
            @PutMapping("/raw") void raw() {
                StringBuilder sql = new StringBuilder("update stock set n = 0");
                sql.append(" where id in (select id from returns)");
                jdbc.update(sql.toString());
            }
        }
    """
}


async def test_jpa_mybatis_plus_and_literal_sql(mapped):
    async with mapped(ENTITIES).open() as gateway:
        assert await tables(gateway, "GET /pets/1") == ("pet_tags pet_type pets tag", "", "")
        assert await tables(gateway, "GET /pets/tagged") == ("pet_tags pets tag", "", "")
        assert await tables(gateway, "POST /pets") == ("", "pet_tags pets", "")
        assert await tables(gateway, "GET /pets/coupons") == ("t_coupon", "", "")
        assert await tables(gateway, "PUT /pets/coupons") == ("coupon_use", "t_coupon", "")
        assert await tables(gateway, "PUT /pets/raw") == ("returns", "stock", "")


IMPLIED = {
    "p/Library.java": """
        package p;
        import org.springframework.data.jpa.repository.JpaRepository;
        @Entity class Shelf {}
        @Entity class Book { @ManyToOne Shelf shelf; String title; @Transient String note; }
        interface Books extends JpaRepository<Book, Long> {
            @Query(value = "select * from book", nativeQuery = true) List<Book> every();
            @Query(value = "select title from book", nativeQuery = true) List<String> titles();
        }
        @RestController @Transactional class Desk {
            Books books;
            @GetMapping("/books") Object every() { return books.every(); }
            @GetMapping("/titles") Object titles() { return books.titles(); }
            @PutMapping("/title") void rename() { Book book = books.findById(1).get(); book.setTitle("x"); }
            @PutMapping("/note") void note() { Book book = books.findById(1).get(); book.setNote("x"); }
            @PutMapping("/draft") void draft(Book book) { book.setTitle("x"); }
            @PutMapping("/preview") @Transactional(readOnly = true)
            void preview() { Book book = books.findById(1).get(); book.setTitle("x"); }
        }
    """
}


async def test_a_native_query_loads_the_eager_relations_of_its_entities(mapped):
    async with mapped(IMPLIED).open() as gateway:
        assert await tables(gateway, "GET /books") == ("book shelf", "", "")
        assert await tables(gateway, "GET /titles") == ("book", "", "")


async def test_a_transaction_stores_changes_to_a_loaded_entity(mapped):
    async with mapped(IMPLIED).open() as gateway:
        assert await tables(gateway, "PUT /title") == ("book shelf", "book", "")
        assert await tables(gateway, "PUT /note") == ("book shelf", "", "")
        assert await tables(gateway, "PUT /preview") == ("book shelf", "", "")
        assert await tables(gateway, "PUT /draft") == ("", "", "")
