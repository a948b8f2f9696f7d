"""Small servers and front ends, written in the common ways of Express, NestJS, Prisma and their clients."""

import pytest

from tests.graph.sample import Sample

SCHEMA = """
    model User {
      id Int @id
      posts Post[]
    }
    model Post {
      id Int @id
      user User @relation(fields: [userId], references: [id])
      tags Tag[]
    }
    model Tag {
      id Int @id
      post Post @relation(fields: [postId], references: [id])
    }
    model Session {
      id Int @id
      @@map("session")
    }
"""
DB = """
    import { PrismaClient } from '@prisma/client'
    import pg from 'pg'
    export const prisma = globalThis.prisma ?? new PrismaClient()
    export const pool = new pg.Pool()
    export async function inTransaction(work) { const client = await pool.connect(); return work(client) }
"""
HEAD = """
import express, { Router } from 'express'
import passport from 'passport'
import { Strategy as JwtStrategy } from 'passport-jwt'
import path from 'node:path'
import { betterAuth } from 'better-auth'
import sqlite from 'better-sqlite3'
import postgres from 'postgres'
import { Prisma } from '@prisma/client'
import { prisma, pool, inTransaction } from './db'
const prepared = sqlite().prepare('delete from a')
const app = express(), sql = postgres(), list = (req, res) => prisma.post.findMany()
"""


def server(text, **more):
    files = {"api/schema.prisma": SCHEMA, "api/db.ts": DB, "api/app.ts": HEAD + text}
    return Sample(files | {f"api/{name.replace('_', '/')}.ts": each for name, each in more.items()})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("prisma.$transaction(async (tx) => tx.tag.create({}))", "> Tag"),
        ("prisma.$transaction([prisma.tag.deleteMany(), prisma.user.count()])", "User > Tag"),
        ("prisma.post.findUnique({}).tags()", "Post Tag"),
        ("prisma.post.findMany({ include: { _count: { select: { tags: true } } } })", "Post Tag"),
        ("prisma.post.findMany({ include: { _count: true } })", "Post Tag"),
        (
            "const where: Prisma.PostWhereInput = {}; if (a) where.user = { id }; prisma.post.count({ where })",
            "Post User",
        ),
        ("const where = { AND: [] }; where.AND.push({ tags: { some: {} } }); prisma.post.count({ where })", "Post Tag"),
        ("prisma.post.count({ where: { ...(a && { user: { id } }), ...(b ? { tags: {} } : {}) } })", "Post Tag User"),
        (
            "const select = Prisma.validator<Prisma.PostSelect>()({ user: true }); prisma.post.findMany({ select })",
            "Post User",
        ),
        ("const include = { user: true } satisfies Prisma.PostInclude; prisma.post.findMany({ include })", "Post User"),
        ("prisma.post.create({ data: { tags: { create: req.tags.map((name) => ({ name })) } } })", "> Post Tag"),
        ("const where = {}; Object.assign(where, { tags: {} }); prisma.post.count({ where })", "Post Tag"),
        ("const page = (rows, how) => rows.findMany(how); page(prisma.post, { include: { user: true } })", "Post User"),
        ("prepared.run()", "> a"),
        ("pool.query(SQL`select * from a where b = ${b}`)", "a"),
        ("pool.query(`with b as (select * from a) select ?? from b`)", "a ?"),
        ("const { tag } = prisma; tag.count()", "Tag"),
        ("prisma[req.params.kind].findMany()", "?"),
        ('prisma.$queryRaw`SELECT * FROM "Tag" WHERE id = ${id}`', "Tag"),
        ('prisma.$queryRaw<Row[]>`SELECT * FROM "Tag" LIMIT ${id}`', "Tag"),
        ('prisma.$queryRaw(Prisma.sql`SELECT * FROM "Tag"`)', "Tag"),
        ("prisma.$queryRawUnsafe(req.body.text)", "?"),
        ("sql`delete from a where b = ${b}`", "> a"),
        ("inTransaction((client) => client.query('delete from a'))", "> a"),
        ("let text = 'select * from a'; if (b) text += ' join b on b.id = a.id'; pool.query(text)", "a b"),
        ("pool.query(['select *', 'from a'].join(' '))", "a"),
        ("pool.query(`update a set ${sets.join(', ')} where id = $${n}`)", "> a ?"),
        ("pool.query('BEGIN; delete from a; COMMIT')", "> a"),
        ("pool.query('INSERT OR REPLACE INTO a (b) VALUES (?)')", "> a"),
        ("pool.query('UPDATE OR IGNORE a SET b = 1')", "> a"),
        ("pool.query('INSERT INTO a SET ?', row)", "> a"),
        ("pool.query('select * from a where b = :b and c = @c and d = $d')", "a"),
        ("pool.query('with gone as (delete from a returning *) insert into b select * from gone')", "> a b"),
        ("new Promise((done) => pool.query('select * from a', done))", "a"),
        ("promisify(pool.query).bind(pool)('select * from a')", "a"),
    ],
)
def test_a_query_touches_its_tables(body, expected):
    assert server(f"app.get('/x', async (req, res) => {{ {body} }})").tables("GET /x") == expected


@pytest.mark.parametrize(
    "text",
    [
        "const r = Router(); r.route('/b').get(list); app.use('/a', r)",
        "const r = Router(); r.route('/b/').post(list).get(list); app.use('/a/', r)",
        "app.use('/a', Router().get('/b', list))",
        "const r = Router(); r.get('/b', list); [{ path: '/a', r }].forEach((each) => app.use(each.path, each.r))",
        "function make() { const r = Router(); r.get('/b', list); return r }; app.use('/a', make())",
        "function add(server) { server.get('/a/b', list) }; add(app)",
        "for (const [verb, path] of [['get', '/a/b']]) app[verb](path, list)",
        "const safe = (f) => (req, res, next) => Promise.resolve(f(req, res)).catch(next); app.get('/a/b', safe(list))",
        "class C { router = Router(); constructor() { this.router.get('/b', this.all.bind(this)) } all() { list() } };"
        "app.use('/a', new C().router)",
        "class C { path = '/b'; router = Router(); constructor() { this.add() }"
        " add() { this.router.get(`${this.path}`, this.all) } all = () => list() };"
        "class App { app: express.Application; constructor(all: Routes[]) { this.app = express(); this.add(all) }"
        " add(all: Routes[]) { all.forEach((each) => this.app.use('/a', each.router)) } }; new App([new C()])",
        "const base = process.env.BASE || '/a'; app.get(`${base}/b`, list)",
        "const r = Router(); r.get('/b', list); app.use(`${process.env.BASE}/a`, r)",
        "const r = Router(); r.get('/b', list); app.use(path.posix.join('/', 'a'), r)",
        "app.use('/a', (await import('./routes/a')).default)",
        "app.use('/a', require('./routes/a').default)",
    ],
)
def test_express_routes_are_found_however_they_are_mounted(text):
    routes = "import { Router } from 'express'; import { prisma } from '../db'\n"
    routes += "const r = Router(); r.get('/b', () => prisma.post.count()); export default r"
    found = server(text, **({"routes_a": routes} if "./routes" in text else {}))
    assert {name.rstrip("/"): found.tables(name) for name in found.routes if "GET" in name} == {
        "GET /a/b": "Post ?" if "BASE}" in text else "Post"
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("passport.use(new JwtStrategy({}, () => prisma.user.count())); app.use(passport.authenticate('jwt'))", "User"),
        ("passport.deserializeUser(() => prisma.user.count()); app.use(passport.session())", "User"),
        ("app.param('id', (req, res, next) => prisma.user.count())", "User"),
        ("app.use('/a/:any', (req, res, next) => prisma.user.count())", "User"),
        ("app.use('/a/*', (req, res, next) => prisma.user.count())", "User"),
        ("app.use(body('mail').custom(() => prisma.user.count()).trim())", "User"),
        (
            "const auth = betterAuth({}); app.use(() => auth.api.getSession())",
            "User session",
        ),
    ],
)
def test_what_runs_before_an_express_handler_is_indirect(text, expected):
    assert server(f"{text}; app.get('/a/:id', list)").tables("GET /a/{id}") == f"Post ~ {expected}"


NEST = """
    import { Controller, Get, Post, Module, UseGuards } from '@nestjs/common'
    import { CommandHandler, CommandBus } from '@nestjs/cqrs'
    import { OnEvent, EventEmitter2 } from '@nestjs/event-emitter'
    import { PrismaClient } from '@prisma/client'
    class Db extends PrismaClient {}
    abstract class Posts { abstract all(): Promise<void> }
    class DbPosts implements Posts { constructor(private db: Db) {} all() { return this.db.post.findMany() } }
    class Base { constructor(protected rows: any) {} all() { return this.rows.findMany() } }
    class Users extends Base { constructor(db: Db) { super(db.user) } }
    class Named { constructor(private db: Db, private kind: string) {} all() { return this.db[this.kind].findMany() } }
    class NamedTags extends Named { constructor(db: Db) { super(db, 'tag') } }
    class Getter { constructor(private db: Db) {} get rows() { return this.db.tag } all() { this.rows.count() } }
    class Make {}
    @CommandHandler(Make) class Maker { constructor(private db: Db) {} execute() { this.db.tag.create({}) } }
    class Hearer { constructor(private db: Db) {} @OnEvent('tag.*') hear() { this.db.session.create({}) } }
    class Who { constructor(private db: Db) {} use() { this.db.user.count() } }
    class Guard { constructor(private db: Db) {} canActivate() {
      if (this.reflector.get('isPublic', context.getHandler())) return true
      this.db.session.count() } }
    const Public = () => SetMetadata('isPublic', true)
    @Controller('a') class A {
      constructor(private posts: Posts, private users: Users, private got: Getter,
        private named: NamedTags, private bus: CommandBus, private events: EventEmitter2) {}
      @Get('abstract') a() { return this.posts.all() }
      @Get('base') c() { return this.users.all() }
      @Get('named') d() { return this.named.all() }
      @Get('getter') e() { return this.got.all() }
      @Post('command') f() { return this.bus.execute(new Make()) }
      @Post('event') g() { this.events.emit('tag.made') }
    }
    @Controller('b') @UseGuards(Guard) class B {
      @Get('shut') a() {}
      @Public() @Get('open') b() {}
    }
    @Module({ controllers: [A, B], providers: [{ provide: Posts, useClass: DbPosts }] })
    class App { configure(consumer) { consumer.apply(Who).forRoutes(B) } }
"""


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("GET /a/abstract", "Post"),
        ("GET /a/base", "User"),
        ("GET /a/named", "Tag"),
        ("GET /a/getter", "Tag"),
        ("POST /a/command", "> Tag"),
        ("POST /a/event", "~ session"),
        ("GET /b/shut", "~ User session"),
        ("GET /b/open", "~ User"),
    ],
)
def test_nest_follows_providers_commands_events_and_middleware(route, expected):
    assert Sample({"schema.prisma": SCHEMA, "app.ts": NEST}).tables(route) == expected


@pytest.mark.parametrize(
    "text",
    [
        "export const make = (url: string) => axios.post('/a/b', { url })",
        "const call = inject(key); call('a/b').post({}).json()",
        "const call = ref(null); export const make = () => call.value(`a/b`).post()",
        "useFetch('/a/b').post().json()",
        "axios[a ? 'post' : 'put']('/a/b')",
        "fetch(new URL('/a/b', origin).href, { method: 'POST' })",
        "import { call } from 'redux-saga/effects'; function* make() { yield call(axios.post, '/a/b') }",
        "wretch('/a/b').post({})",
        "import { B } from './paths'; axios.post(B)",
    ],
)
def test_a_request_is_found_in_each_style(text):
    files = {"web/page.ts": f"import axios from 'axios'\n{text}", "web/paths.ts": "export const B = '/a/b'"}
    found = Sample(files | {"api/app.ts": HEAD + "app.post('/a/b', list); app.get('/a/b', list)"})
    assert (found.callers("POST /a/b"), found.callers("GET /a/b")) == ("page.ts", "")


def test_what_a_test_mounts_or_adds_gives_no_routes():
    start = "const express = require('express'); const app = express(); const make = require('./cats');"
    files = {
        "cats.js": """
            const express = require('express')
            function make(db) { const router = express.Router(); router.get('/all', () => db.find()); return router }
            module.exports = make
        """,
        "owls.js": "exports.list = function list() {}",
        "server.js": start + "app.use('/cats', make(require('level')('real')))",
        "server.test.js": start + "app.use('/c', make(require('level')('x'))); app.get('/o', require('./owls').list)",
    }
    assert list(Sample(files).routes) == ["GET /cats/all"]
