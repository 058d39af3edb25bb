"""Real redesigns: WordPress between its themes, and MediaWiki between its skins."""

from collections import Counter
from itertools import permutations

import pytest

from tests.support.themes import mediawiki_skins, wordpress_themes


@pytest.mark.slow
@pytest.mark.parametrize("designs_of", [wordpress_themes, mediawiki_skins])
def test_each_field_that_is_still_shown_is_mended(designs_of, tmp_path):
    outcomes = Counter(
        outcome
        for site in designs_of(tmp_path)
        for old, new in permutations([*site.pages][-2:])
        for outcome in site.redesign(old, new, breaks_all=True)[2].values()
    )
    assert outcomes.keys() - {"gone"} == {"mended"}
