"""Django's models: their tables, and the relations between them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from grantline.connectors.graph.frameworks.django_settings import setting
from grantline.connectors.graph.frameworks.findings import Table
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.model import bare
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Instance,
    Opaque,
    Value,
    constants,
    is_true,
    made_with,
    texts,
)

_BASES = re.compile(r"Abstract\w+|\w*Model(?:Mixin|Base)?|\w+_Node")
_OWN_TABLES = {"ContentType": "django_content_type", "Site": "django_site", "Session": "django_session"}
_LIBRARY_MODELS = re.compile(
    r"(?=django[._](?!db|forms)|rest_framework|oauth2_provider|allauth|knox|guardian|taggit|social_django)(?:[\w.]*\.)?(\w+)\.models"
)


class Relation(NamedTuple):
    target: Class
    link: str | None
    """The table between the two."""
    forward: bool
    on_delete: str
    single: bool


class Models:
    def __init__(self, program: Program) -> None:
        self._program, self._classes = program, program.classes
        self._tables: dict[Class, str | None] = {}
        self._contrib: dict[str, Class] = {}
        self._forward, self._relations = cache(self._forward_of), cache(self._relations_of)
        self._users: dict[str, Class | None] = {}
        self._referrers: dict[str | None, list[tuple[Class, str]]] = defaultdict(list)
        self._indexed = 0

    def table(self, cls: Class | None) -> str | None:
        if not cls:
            return None
        if cls not in self._tables:
            self._tables[cls] = None
            if cls.fact.bases and cls.module.language == "python":
                self._tables[cls] = self._table_of(cls)
        return self._tables[cls]

    def meta(self, cls: Class, name: str) -> Value | None:
        meta = self._classes.field(cls, "Meta")
        return self._classes.field(meta, name) if isinstance(meta, Class) else None

    def _table_of(self, cls: Class) -> str | None:
        bases = self._classes.library_bases(cls)
        libraries = (base.library for base in bases if _BASES.fullmatch(base.name))
        if not any(each.startswith(("django", "treebeard")) or ".models" in each for each in libraries):
            return None
        own = self._classes.field(cls, "Meta") if "Meta" in cls.fact.fields else None
        stated = {name: self._classes.field(own, name) for name in own.fact.fields} if isinstance(own, Class) else {}
        if is_true(stated.get("abstract")):
            return None
        if is_true(stated.get("proxy")):
            return next(filter(None, (self.table(body.cls) for body in self._classes.lineage(cls)[1:])), None)
        return bare(next(iter(texts(stated.get("db_table"))), f"{self._label(cls)}_{cls.name.lower()}"))

    def _label(self, cls: Class) -> str:
        if stated := texts(self.meta(cls, "app_label")):
            return stated[0]
        folder = re.sub(r"/models(?:/.*)?$", "", cls.module.folder)
        module = self._program.modules.by_path.get((cls.module.repo, f"{folder}/apps.py"))
        names = module.frame.names if module and module.frame else {}
        configs = [each for each in names.values() if isinstance(each, Class) and each.module is module]
        labels = (label for each in configs for label in texts(self._classes.field(each, "label")))
        return next(labels, folder.rpartition("/")[2])

    def all(self) -> list[Class]:
        return list(filter(self._is_current, self._classes.all))

    def _is_current(self, cls: Class) -> bool:
        return bool(self.table(cls)) and "/migrations/" not in cls.module.path

    def user(self, near: Frame) -> Class | None:
        if near.module.repo not in self._users:
            named = texts(setting(self._program, "AUTH_USER_MODEL", near))
            self._users[near.module.repo] = (
                self.resolve(named[0], near) if named else self._library_model("auth", "User", near)
            )
        return self._users[near.module.repo]

    def _library_model(self, app: str, name: str, near: Frame) -> Class:
        if name not in self._contrib:
            self._contrib[name] = Class(f.Class(name, 0, 0, [], {}, {}), near, {})
            self._tables[self._contrib[name]] = _OWN_TABLES.get(name, f"{app}_{name.lower()}" if app else name)
        return self._contrib[name]

    def through(self, cls: Class, name: str, near: Frame) -> Class | None:
        """The model of a relation's link table."""
        if not (link := self.relations(cls)[name].link):
            return None
        declared = (each for each in self.all() if self.table(each) == link)
        return next(declared, None) or self._library_model("", link, near)

    def tables(self, cls: Class) -> list[str | None]:
        """With those of the models that it extends, which hold the rest of each row."""
        return [self.table(body.cls) for body in self._classes.lineage(cls)]

    def validated(self, cls: Class) -> Iterator[str | None]:
        """The tables that `full_clean` asks whether a related row exists, or a unique value does."""
        yield from (self.table(each.target) for each, _ in self._forward(cls).values() if each.single)
        unique = (given.get(None, "unique", "primary_key") for _, _, given in self.declarations(cls))
        if any(map(is_true, unique)) or self.meta(cls, "unique_together") or self.meta(cls, "constraints"):
            yield self.table(cls)

    def resolve(self, value: Value | None, near: Frame) -> Class | None:
        """The model that a value or a name stands for."""
        match value:
            case Class():
                return value if self.table(value) else None
            case Opaque(name="AUTH_USER_MODEL"):
                return self.user(near)
            case Opaque(name=name, arguments=None) if name[:1].isupper() and (
                app := _LIBRARY_MODELS.fullmatch(value.library)
                or _LIBRARY_MODELS.fullmatch(f"{value.library}.{getattr(value.of, 'name', '')}")
            ):
                return None if "Abstract" in name or "Manager" in name else self._library_model(app[1], name, near)
            case str():
                label, _, name = value.rpartition(".")
                if label in ("auth", "contenttypes"):
                    return self._library_model(label, name, near)
                found = [each for each in self._program.classes.all_named(name) if self.table(each)]
                return max(
                    found,
                    key=lambda each: self._label(each) == label if label else each.module.folder == near.module.folder,
                    default=None,
                )
        return None

    def declarations(self, cls: Class) -> Iterator[tuple[str, str, Arguments]]:
        """Each field's name, kind and arguments."""
        for name in self._classes.fields(cls):
            made = self._classes.attribute(cls, name)
            kind = getattr(made, "name", "")
            if isinstance(made, Instance):
                kind = "".join(base.name for base in self._classes.library_bases(made))
            if (given := made_with(made)) and re.search(r"Field|ForeignKey|GenericRelation", kind):
                yield name, kind, given

    def _forward_of(self, cls: Class) -> dict[str, tuple[Relation, Arguments]]:
        found = {}
        for name, kind, given in self.declarations(cls):
            if not re.search("ForeignKey|OneToOne|ManyToMany", kind):
                continue
            written, is_many = given.get(0, "to"), "ManyToMany" in kind
            if target := cls if written == "self" else self.resolve(written, given.frame):
                through = self.resolve(given.get(None, "through"), given.frame)
                link = self.table(through) or given.text(None, "db_table") or f"{self.table(cls)}_{name}"
                rule = "".join(constants(given.get(1, "on_delete")))
                found[name] = Relation(target, link if is_many else None, True, rule, "Many" not in kind), given
        return found

    def relations(self, cls: Class) -> dict[str, Relation]:
        return self._relations(cls, self._program.loaded)

    def _relations_of(self, cls: Class, is_loaded: bool) -> dict[str, Relation]:
        """`is_loaded` only keys the cache: an answer from before every model was known is not kept for later."""
        found = {name: relation for name, (relation, _) in self._forward(cls).items()}
        for name, kind, given in self.declarations(cls):
            if kind == "GenericRelation" and (target := self.resolve(given.get(0, "to"), given.frame)):
                found[name] = Relation(target, None, False, "CASCADE", False)
        if self.table(cls) == "auth_user" or self._classes.extends(cls, "AbstractUser", "PermissionsMixin"):
            for name, model in (("groups", "Group"), ("user_permissions", "Permission")):
                target = self._library_model("auth", model, cls.scope)
                found.setdefault(name, Relation(target, f"{self.table(cls)}_{name}", True, "", False))
        for other, field in self._referring_to(cls):
            relation, given = self._forward(other)[field]
            single = any(name == field and "OneToOne" in kind for name, kind, _ in self.declarations(other))
            plain, back = other.name.lower(), Relation(other, relation.link, False, relation.on_delete, single)
            named = (given.text(None, "related_name") or "").replace("%(class)s", plain)
            accessors = [named] if named else [plain, f"{plain}_set"]
            for name in (*texts(given.get(None, "related_query_name")), *accessors, f"{plain}.{field}"):
                found.setdefault(name, back)
        return found

    def _referring_to(self, cls: Class) -> list[tuple[Class, str]]:
        """The models and fields that refer to its table, among the classes that are known so far."""
        while self._indexed < len(self._classes.all):
            other = self._classes.all[self._indexed]
            self._indexed += 1
            if self._is_current(other):
                for field, (relation, _) in self._forward(other).items():
                    self._referrers[self.table(relation.target)].append((other, field))
        return self._referrers[self.table(cls)]

    def described(self, cls: Class) -> Table:
        forward = self._forward(cls)
        columns = (
            given.text(None, "db_column") or (f"{name}_id" if name in forward else name)
            for name, kind, given in self.declarations(cls)
            if not re.search("ManyToMany|Generic", kind)
        )
        return Table(self.table(cls) or "", frozenset(("id", *columns)))

    def deleted(self, cls: Class, seen: set[Class]) -> Iterator[str | None]:
        if cls not in seen:
            seen.add(cls)
            yield from self.tables(cls)
            for relation in self.relations(cls).values():
                if relation.link:
                    yield relation.link
                elif not relation.forward and relation.on_delete == "CASCADE":
                    yield from self.deleted(relation.target, seen)
                elif not relation.forward and relation.on_delete.startswith("SET"):
                    yield self.table(relation.target)

    def along(self, cls: Class, lookup: str, joins_last: bool) -> Iterator[str | None]:
        """The tables that a lookup such as `author__team__name` joins."""
        steps = re.split(r"__|\.", lookup.lstrip("-^=@"))
        for at, step in enumerate(steps):
            if not (relation := self.relations(cls).get(step)):
                return
            yield relation.link
            by_key_alone = set(steps[at + 1 :]) <= {"id", "pk", "in", "isnull", "exact"} and not joins_last
            if not by_key_alone or not (relation.forward or relation.link):
                yield self.table(relation.target)
            cls = relation.target
