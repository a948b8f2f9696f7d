import json

import pytest

from grantline import ConfigError
from grantline.config.loading import ConfigFiles
from grantline.gateway.registry import load_config
from grantline.gateway.rehearsal import compare, run_examples
from tests.support.inside import inside
from tests.support.probe import calls, probe


def rule(effect, when=None, capabilities=None, more=""):
    lines = [f'effect = "{effect}"', when and f"when = '{when}'", capabilities and f'capabilities = ["{capabilities}"]']
    return "[[rules]]\n" + "\n".join(filter(None, [*lines, more])) + "\n"


@pytest.mark.parametrize(
    ("rules", "name", "expected"),
    [
        ("", "note", "ok"),
        ("", "change", "draft"),
        ("", "pay", "approval_required"),
        ("", "drop", "approval_required"),
        (rule("allow", "arguments.count < 10"), "change", "ok"),
        (rule("allow", "arguments.count < 5"), "change", "draft"),
        (rule("allow"), "pay", "approval_required"),
        (rule("draft_only"), "pay", "approval_required"),
        (rule("allow") + rule("require_approval") + rule("draft_only"), "change", "approval_required"),
        (rule("allow") + rule("deny", "arguments.count == 5"), "change", "denied"),
        (rule("draft_only", 'resource.environment == "production" && principal.is_owner'), "note", "draft"),
        (rule("require_approval"), "read", "ok"),
        (rule("deny", 'arguments.text == "hello"'), "read", "denied"),  # its default
        (rule("deny", 'arguments.fail == "x"'), "read", "denied"),  # not given, so the condition errs
        (rule("allow", "10 / (arguments.count - 5) > 1"), "note", "denied"),
        (rule("deny", 'has(arguments.fail) && arguments.fail == "x"'), "read", "ok"),
        (rule("deny", 'capability.risk == "R0"'), "read", "unknown_capability"),
    ],
)
async def test_the_strictest_match_wins_and_nothing_lowers_r4(project, rules, name, expected):
    async with inside(project, probe() + rules) as gateway:
        assert await (await gateway.agent()).code(f"probe.{name}", {"count": "5"}) == expected
    assert len(calls(project)) == (expected == "ok")


@pytest.mark.parametrize(
    "when",
    [
        "// don't let it through\nhas(arguments.target) && arguments.target == 'x'",
        "has(arguments.target) && arguments.target == 'x' // not arguments.taget",
        "has((arguments.target))",
        r"principal.user != r'\' && has(arguments.target) && arguments.target == 'x'",
        "principal.user != '''it's''' && has(arguments.target) && arguments.target == 'x'",
        "arguments.limit > 10",
        "arguments.resource == 'probe' && has(arguments.target)",
    ],
)
async def test_a_condition_denies_just_what_it_says_however_it_is_written(project, when):
    async with inside(project, probe() + rule("deny", None, "probe.read", f"when = {json.dumps(when)}")) as gateway:
        agent = await gateway.agent()
        assert await agent.code("probe.read", {"target": "x", "limit": 11}) == "denied"
        assert await agent.code("probe.read") == "ok"
    assert len(calls(project)) == 1


@pytest.mark.parametrize(
    ("when", "name", "small", "large"),
    [
        ("arguments.cost * 2.0 > 10", "cost", [5, 5.0, 0.5], [6, 6.0, 5.5]),
        ("double(arguments.count) * 1.5 > 9", "count", [6, 6.0], [7, 7.0]),
        ("arguments.count % 2 == 1 && arguments.seconds + 0.5 < 1", "count", [2, 2.0], [3, 3.0]),
        ("arguments.data.rows.exists(n, n * 2.0 > 10)", "data", [{"rows": [5, 0.5]}], [{"rows": [1, 6]}]),
        ("arguments.data.n / 2 > 2", "data", [{"n": 5}, {"n": 5.0}], [{"n": 6}, {"n": 6.0}]),
        ("arguments.data.n - 1 == 9007199254740992", "data", [{"n": 2**53}], [{"n": 2**53 + 1}]),
    ],
)
async def test_a_number_decides_alike_however_it_is_written(project, when, name, small, large):
    async with inside(project, probe() + rule("deny", when, "probe.read", 'reason = "Too large."')) as gateway:
        agent = await gateway.agent()
        errors = [(await agent.call("probe.read", {name: value})).error for value in small + large]
    assert [error and error.message for error in errors] == [None] * len(small) + ["Too large."] * len(large)


@pytest.mark.parametrize("environment", ["Production", "production ", "prod"])
async def test_a_rule_cannot_miss_production_by_its_spelling(project, environment):
    deny = rule("deny", more='environments = ["production"]')
    with pytest.raises(ConfigError, match=r'resources\.probe\.environment: .* Write "production"'):
        async with inside(project, probe(extra=f'environment = "{environment}"') + deny):
            pass
    async with inside(project, probe(extra='environment = "staging"') + deny) as gateway:
        assert await (await gateway.agent()).code("probe.read") == "ok"


async def test_an_allow_rule_grants_nothing_and_a_delete_needs_its_own_word(project):
    async with inside(project, probe(allow='["read", "write"]') + "[users.dev1]\n" + rule("allow")) as gateway:
        assert await (await gateway.agent("dev1")).tools() == {}
        assert {"probe.pay", "probe.drop"} & (await (await gateway.agent()).tools()).keys() == {"probe.pay"}


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (rule("deny", "arguments.count >"), "rules[0].when: is not valid CEL"),
        (rule("deny", "argument.count > 1"), "Did you mean `arguments`?"),
        (rule("deny", "arguments.cont > 1"), "has no `arguments.cont`. Did you mean `count`?"),
        (rule("deny", 'arguments["cont"] > 1'), "has no `arguments.cont`"),
        (rule("deny", 'principal.name == "x"'), "`principal` has no `name`"),
        (rule("deny", "arguments.text > 1"), "does not fit the types"),
        (rule("deny", "arguments.count * 2.0 > 1"), "write `double(x) * 2.0`"),
        (rule("deny", "arguments.cost * 2 > 1"), "write `double(x) * 2.0`"),
        (rule("deny", "arguments.count"), "neither true nor false"),
        (rule("deny", 'arguments.text.matches("(")'), "does not fit"),
        (rule("deny", "arguments.limit > 5"), "Narrow `capabilities`"),
        (rule("deny", None, "probe.pai"), "Did you mean `probe.pay`?"),
        (rule("deny", more='resources = ["prob"]'), "rules[0].resources"),
        (rule("require_approval", None, "probe.read"), "only a write can be held"),
        (rule("require_approval", more='approvers = ["owner"]'), "never counts as a named approver"),
        (rule("require_approval", more='approver_roles = ["leads"]'), "`leads` is not defined"),
        (rule("require_approval", more="approvals = 2"), "more than could ever approve"),
    ],
)
async def test_a_rule_that_could_not_work_is_a_load_error(project, rules, said):
    with pytest.raises(ConfigError) as mistake:
        async with inside(project, probe() + rules):
            pass
    assert said in str(mistake.value)


@pytest.mark.parametrize(
    "when",
    [
        'arguments.text.startsWith("arguments.none")',
        "has(arguments.limit) && arguments.limit > 50",
        'has(arguments.data) && arguments.data.rows.exists(row, row.total > 1) && "x" in principal.roles',
    ],
)
async def test_ordinary_conditions_load(project, when):
    async with inside(project, probe() + rule("deny", when)) as gateway:
        assert await (await gateway.agent()).code("probe.read") == "ok"


async def test_the_operators_examples_are_tried(project):
    def example(capability, expect, more=""):
        return f'[[examples]]\ncapability = "{capability}"\nexpect = "{expect}"\n{more}\n'

    examples = [
        example("probe.change", "allow", "arguments = { count = 1 }"),
        example("probe.change", "allow", "arguments = { count = 9 }"),
        example("probe.misspelt", "deny"),
        example("probe.read", "deny", 'user = "nobody"'),
    ]
    async with inside(project, probe() + rule("allow", "arguments.count < 5") + "".join(examples)) as gateway:
        assert [tried.passed for tried in run_examples(gateway.service)] == [True, False, False, False]


async def test_a_proposed_policy_is_tried_on_the_recorded_calls(project):
    proposed = project.folder / "proposed.toml"
    rules = rule("deny", "arguments.count > 5", "probe.read") + rule("deny", 'arguments.text == "x"', "probe.note")
    proposed.write_text('project = "shop"\n' + probe() + rules)
    async with inside(project, probe(allow='["read", "write"]')) as gateway:
        agent = await gateway.agent()
        for name, count in (("read", 1), ("read", 6), ("read", 7), ("note", 1), ("drop", 1), ("pay", 1)):
            await agent.call(f"probe.{name}", {"count": count, "text": "kept only as a hash"})
        comparison = await compare(gateway.service.store, load_config(ConfigFiles.read(proposed)))

    assert comparison.calls == 6
    assert {(each.capability, each.was, each.would_be, each.calls) for each in comparison.differences} == {
        ("probe.read", "allow", "deny", 2),
        ("probe.note", "allow", "undetermined", 1),
        ("probe.drop", "deny", "require_approval", 1),
    }
