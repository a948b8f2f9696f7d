import pytest

from grantline.config.settings import BadSetting
from grantline.connectors.docs.capabilities import UPDATE_DOCUMENT
from grantline.connectors.github.capabilities import GET_ISSUE, MERGE_PULL_REQUEST
from grantline.contract.capability import Capability
from grantline.gateway.actions.receipts import check_reveal


def outside(**definition):
    definition |= {"inputSchema": {"type": "object"}}
    return Capability(id="tracker.close", description="", risk="R4", operation="write", definition=definition)


DECLARED = outside(outputSchema={"type": "object", "properties": {"number": {}}})


@pytest.mark.parametrize(
    ("capabilities", "right", "wrong", "mend"),
    [
        ([MERGE_PULL_REQUEST], ["sha", "result", "object_id"], "objectid", "Did you mean `object_id`"),
        ([MERGE_PULL_REQUEST], ["evidence_url_or_path"], "url", "They have: evidence_url_or_path, "),
        ([MERGE_PULL_REQUEST, GET_ISSUE], ["summary"], "title", "returns `title`"),
        ([UPDATE_DOCUMENT], ["commit", "branch"], "comit", "Did you mean `commit`"),
        ([DECLARED], ["number", "result"], "object_id", "They have: number, result"),
    ],
)
def test_reveal_names_only_what_a_write_returns(capabilities, right, wrong, mend):
    check_reveal("reveal", right, capabilities)
    with pytest.raises(BadSetting, match=mend):
        check_reveal("reveal", [*right, wrong], capabilities)


@pytest.mark.parametrize("capabilities", [[], [DECLARED, outside()]])
def test_any_name_passes_where_the_replies_are_not_known(capabilities):
    check_reveal("reveal", ["anything"], capabilities)
