"""The catalog's groups."""

import symident
from symident import appendix
from symident.appendix.library import CATALOG
from symident.model.sources import read_document


def test_each_name_in_a_group_is_a_model_and_is_listed_there():
    listed = {entry.name: entry.group for entry in appendix.catalog() if entry.kind == "model"}
    assert sorted(listed) == symident.catalog_names()
    for group, names in read_document(CATALOG / "index" / "groups.toml").items():
        assert {listed[name] for name in names} == {group}
