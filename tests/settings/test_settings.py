from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from pydantic import ConfigDict, TypeAdapter

from chaser_trio import Engine, SettingsError
from chaser_trio.settings.fields import FIELDS, SettingValues, resolve
from tests.support.sites import Walker


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    return tmp_path / "pyproject.toml"


def test_the_strongest_source_wins(project, monkeypatch):
    project.write_text("[tool.chaser]\nconcurrency = 1\ntimeout = 1\nmax_depth = 1\nmax-pages = 1")
    monkeypatch.setenv("CHASER_CONCURRENCY", "3")
    monkeypatch.setenv("CHASER_TIMEOUT", "3")
    settings = resolve({"concurrency": 4}, {"concurrency": 2, "timeout": 2, "max_depth": 2})
    chosen = (settings.concurrency, settings.timeout, settings.max_depth, settings.max_pages)
    assert (*chosen, settings.host_concurrency) == (4, 3, 2, 1, 4)


def test_variables_as_people_type_them(monkeypatch):
    typed = {"VERIFY": "no", "USER_AGENT": "My Bot", "HEADERS": '{"X-A": "b"}', "MAX_PAGES": ""}
    for name, value in typed.items():
        monkeypatch.setenv(f"CHASER_{name}", value)
    settings = resolve({}, {})
    assert (settings.verify, settings.user_agent) == (False, "My Bot")
    assert (settings.headers, settings.max_pages) == ({"X-A": "b"}, None)


def test_a_mapping_in_a_variable_must_be_json(monkeypatch):
    monkeypatch.setenv("CHASER_HEADERS", "X-A: hunter2")
    with pytest.raises(SettingsError, match="CHASER_HEADERS is not valid JSON") as raised:
        resolve({}, {})
    assert "hunter2" not in str(raised.value)


def test_settings_are_shown_without_their_secrets():
    given = {"cookies": {"a": "hunter2"}, "headers": {"A": "hunter2"}, "timeout": 7}
    shown = repr(resolve(given | dict.fromkeys(["proxy", "frontier_db"], "x://:hunter2@a"), {}))
    assert "timeout=7" in shown and "hunter2" not in shown


def test_paths_in_the_project_file_are_relative_to_it(project):
    project.write_text('[tool.chaser]\nfrontier_db = "a.state"\ncache_dir = "cache"')
    settings = resolve({}, {})
    assert settings.frontier_db == str(project.parent / "a.state")
    assert settings.cache_dir == project.parent / "cache"


def test_offline_without_a_cache_is_refused_and_does_not_use_the_network():
    with pytest.raises(SettingsError, match="needs cache_dir"):
        resolve({"cache_mode": "offline"}, {})


def test_a_project_file_saved_on_windows(project):
    project.write_bytes(b"\xef\xbb\xbf[tool.chaser]\r\nconcurrency = 2\r\n")
    assert resolve({}, {}).concurrency == 2
    project.write_text("[tool.chaser]", "utf-16")
    with pytest.raises(SettingsError, match="not saved as UTF-8"):
        resolve({}, {})


def test_a_table_named_after_the_package_is_warned_of(project):
    project.write_text("[tool.chaser-trio]\nconcurrency = 2")
    with pytest.warns(UserWarning, match=r"ignored; write \[tool.chaser\]"):
        resolve({}, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.chaser]\ntimeot = 1", "did you mean 'timeout'"),
        ("[tool.chaser", "pyproject.toml"),
        ("[[tool.chaser]]", "one table"),
    ],
)
def test_a_bad_project_file_is_named(project, text, message):
    project.write_text(text)
    with pytest.raises(SettingsError, match=message):
        resolve({}, {})


def test_an_unknown_variable_is_a_warning_and_a_bad_one_an_error(monkeypatch):
    monkeypatch.setenv("CHASER_CONCURENCY", "2")
    with pytest.warns(UserWarning, match="did you mean 'CHASER_CONCURRENCY'"):
        resolve({}, {})
    monkeypatch.delenv("CHASER_CONCURENCY")
    monkeypatch.setenv("CHASER_CONCURRENCY", "many")
    with pytest.raises(SettingsError, match="concurrency in the environment"):
        resolve({}, {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"concurency": 2}, "did you mean 'concurrency'"),
        ({"concurrency": 0}, "greater than or equal to 1"),
        ({"timeout": float("nan")}, "timeout"),
        ({"strategy": "random"}, "'bfs' or 'dfs'"),
        ({"headers": {"X-A": "hunter2\r\nX-B: 1"}}, "line break"),
        ({"user_agent": "a\nb"}, "line break"),
        ({"cache_dir": "~no-such-user/cache"}, "no home folder"),
    ],
)
def test_a_bad_argument_gets_one_line(arguments, message):
    with pytest.raises(SettingsError, match=message) as raised:
        Engine(**arguments)
    assert "\n" not in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.trio
async def test_trappers_must_agree():
    trappers = [Walker(custom_settings={"timeout": seconds}) for seconds in (1, 2)]
    with pytest.raises(SettingsError, match=r"disagree .* on timeout"):
        await Engine().run(*trappers)


def test_the_typed_twin_has_every_setting_and_admits_its_default():
    hints = get_type_hints(SettingValues)
    assert set(hints) == set(FIELDS)
    strict = ConfigDict(strict=True, arbitrary_types_allowed=True)
    for name, field in FIELDS.items():
        TypeAdapter(hints[name], config=strict).validate_python(field.default)
        assert (NoneType in get_args(hints[name])) == (NoneType in get_args(field.annotation)), name
        if get_origin(field.annotation) is Literal:
            assert hints[name] == field.annotation
