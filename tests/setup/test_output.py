import json

import pytest

from grantline.surfaces.cli.output import print_table, say
from grantline.surfaces.showing import as_json


@pytest.mark.parametrize("hidden", ["\u200b", "\U000e0041", "\u202e"])
def test_no_character_hides_from_a_person_who_reviews_at_a_terminal(capsys, hidden):
    say(f"退款{hidden}")
    print_table(["WHAT"], [[f"退款{hidden}"]])

    assert capsys.readouterr().out.count("退款" + ascii(hidden)[1:-1]) == 2
    assert json.loads(as_json(hidden)) == hidden
