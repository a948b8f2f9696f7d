import pytest

from tests.graph.sample import Sample

ENTITIES = """
    package p;
    import org.springframework.data.jpa.repository.*;
    @Entity @Table(name = "BoatClub") class Club { String name; }
    @Entity class Skill {}
    @Entity class Trip { @JsonIgnore @ManyToOne(fetch = FetchType.LAZY) Sailor sailor; }
    @Entity class Fine { @ManyToOne(fetch = FetchType.LAZY) @OnDelete(action = CASCADE) Sailor sailor; }
    @Entity @Data @NamedQuery(name = "rich", query = "select s from Sailor s join s.club c") class Sailor {
        String name; int stars;
        @JsonIgnore @ManyToOne(fetch = FetchType.LAZY) Club club;
        @JsonIgnore @ManyToMany Set<Skill> skills = new HashSet<>();
        @OneToMany(mappedBy = "sailor", cascade = CascadeType.ALL) List<Trip> trips = new ArrayList<>();
        Sailor() { this.skills = new HashSet<>(); }
        Sailor(Object some) { this.skills = some; }
        void praise() { stars++; }
        void learn(Skill skill) { skills.add(skill); }
        void sail(Trip trip) { this.trips.add(trip); }
        public List<Trip> getTrips() { return trips; }
    }
    @Entity @Inheritance(strategy = InheritanceType.JOINED) class Vessel {}
    @Entity class Yacht extends Vessel {}
    interface Yachts extends JpaRepository<Yacht, Long> {}
    interface Skills extends JpaRepository<Skill, Long> {}
    interface Reports { int report(); }
    class ReportsImpl implements Reports {
        @PersistenceContext EntityManager em;
        public int report() { return em.createQuery("select count(f) from Fine f").getSingleResult(); }
    }
    interface Sailors extends JpaRepository<Sailor, Long>, JpaSpecificationExecutor<Sailor>, Reports {
        Optional<Sailor> findByName(String name);
        long countByClubId(Long id); long countByClubName(String name); boolean existsByTripsId(Long id);
        @Query("select s.club from Sailor s") List<Club> clubs();
        @Modifying @Query("update Sailor s set s.stars = 0") void reset();
    }
    class Dao<T> { EntityManager em; T one() { return em.find(reflected(), 1); } }
    class FineDao extends Dao<Fine> {}
    class ClubView { String name; }
    class SkillView {}
    class Form { String name; Set<SkillView> skills; }
    class View { String name; ClubView club; Long clubId; Set<SkillView> skills; }
    @Mapper interface Views {
        @Mapping(target = "skills", ignore = true) View brief(Sailor sailor);
        @BeanMapping(ignoreByDefault = true) @Mapping(target = "clubId", source = "club.id") View keys(Sailor sailor);
        void update(@MappingTarget Sailor sailor, Form form);
    }
    @Service @RequiredArgsConstructor class Crew {
        final Sailors sailors;
        Object answer() { return Result.success(find("x")); }
        Sailor find(String name) { return sailors.findByName(name).orElseThrow(() -> new Missing()); }
    }
"""


def tables(body, parameters="", marks="", settings=""):
    controller = f"""
        package p;
        @RestController class Desk {{
            Sailors sailors; Skills skills; Yachts yachts; Crew crew; Views views; EntityManager em;
            @PostMapping("/") {marks} Object handle({parameters}) {{ {body} }}
        }}
    """
    files = {"p/Model.java": ENTITIES, "p/Desk.java": controller, "application.properties": settings}
    return Sample(files).tables("POST /")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("sailors.countByClubId(1);", "sailor"),
        ('sailors.countByClubName("x");', "boat_club sailor"),
        ("sailors.existsByTripsId(1);", "sailor trip"),
        ("sailors.clubs();", "boat_club sailor"),
        ("sailors.reset();", "> sailor"),
        ("sailors.report();", "fine"),
        ("new FineDao().one();", "fine"),
        ("yachts.findAll();", "vessel yacht"),
        ('em.createNamedQuery("rich").getResultList();', "boat_club sailor"),
        ('sailors.count((root, query, cb) -> root.join("skills").get("id"));', "sailor sailor_skills skill"),
        ("ids.stream().map(skills::findById).toList();", "skill"),
        ("sailors.findById(1).ifPresent(sailors::delete);", "sailor > fine sailor sailor_skills trip"),
    ],
)
def test_a_query_touches_what_it_names_joins_and_cascades_to(body, expected):
    assert tables(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('crew.find("x").setName("y");', "sailor > sailor"),
        ('Sailor one = crew.find("x"); one.praise();', "sailor > sailor"),
        ('sailors.findByName("x").ifPresent(one -> one.setName("y"));', "sailor > sailor"),
        ('for (Sailor one : sailors.findAll()) one.setName("y");', "sailor > sailor"),
        ('List<Sailor> all = sailors.findAll(); all.forEach(one -> one.setName("y"));', "sailor > sailor"),
        ('crew.find("x").learn(null);', "sailor > sailor_skills"),
        ('crew.find("x").sail(new Trip());', "sailor > trip"),
        ('crew.find("x").getSkills().clear();', "sailor sailor_skills skill > sailor_skills"),
        ('views.update(crew.find("x"), new Form());', "sailor > sailor sailor_skills"),
        ('new Sailor().setName("y"); crew.find("x");', "sailor"),
    ],
)
def test_a_transaction_stores_what_it_changes_in_loaded_entities(body, expected):
    assert tables(body, marks="@Transactional") == expected


def test_a_change_outside_a_transaction_is_not_stored():
    assert tables('crew.find("x").setName("y");') == "sailor"
    assert tables("new Sailor().setSkills(some);") == ""


def test_saving_writes_only_the_relations_that_were_set():
    assert tables('Sailor one = crew.find("x"); one.setName("y"); sailors.save(one);') == "sailor > sailor"
    assert tables("sailors.save(new Sailor());") == "> sailor"
    assert tables("Sailor one = new Sailor(); one.setSkills(some); sailors.save(one);") == "> sailor sailor_skills"
    assert tables("sailors.save(new Sailor(some));") == "> sailor sailor_skills"
    assert tables("sailors.save(sent);", "@RequestBody Sailor sent") == "> sailor sailor_skills trip"


def test_a_lazy_relation_is_read_only_from_a_stored_entity():
    assert tables("sent.getSkills().size();", "@RequestBody Sailor sent") == ""
    assert tables('crew.find("x").getClub().getName();') == "boat_club sailor"
    assert tables('crew.find("x").getClub().getId();') == "sailor"
    assert tables("sailors.findAll().stream().map(Sailor::getClub).count();") == "boat_club sailor"


def test_a_mapper_reads_the_relations_that_it_copies():
    assert tables('views.brief(crew.find("x"));') == "boat_club sailor"
    assert tables('views.keys(crew.find("x"));') == "sailor"
    assert tables('models.map(crew.find("x"), Form.class);') == "sailor sailor_skills skill"


def test_a_returned_entity_is_written_out_with_the_relations_that_it_does_not_hide():
    assert tables('return ResponseEntity.ok(crew.find("x"));') == "sailor trip"
    assert tables("return crew.answer();") == "sailor trip"
    assert tables('return crew.find("x");', settings="spring.jpa.open-in-view=false") == "sailor"
