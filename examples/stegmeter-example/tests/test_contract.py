import pytest
from stegmeter_example import Blockiness, Magnitude, ShrunkLda

import stegmeter


@pytest.mark.parametrize("plugin", [Magnitude, Blockiness, ShrunkLda])
def test_meets_the_contract(plugin):
    assert not stegmeter.check(plugin).failures
