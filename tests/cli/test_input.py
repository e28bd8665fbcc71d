from datetime import UTC, datetime

import pytest

from graphql_api.base.errors import BadInput
from graphql_api.cli.files import read_text
from graphql_api.cli.run import script_of
from graphql_api.cli.ssh_keys import public_key_in
from graphql_api.cli.times import parse_moment

NOW = datetime(2030, 3, 10, 12, tzinfo=UTC)


def test_one_word_is_a_script_and_several_are_a_program_with_arguments():
    assert script_of(["a | b $C"]) == "a | b $C"
    assert script_of(["a", "b c", "$D", ""]) == "a 'b c' '$D' ''"
    assert script_of([]) is None
    with pytest.raises(BadInput, match="is empty"):
        script_of([""])


def test_times_are_read_as_people_write_them():
    assert [
        parse_moment("--since", each, NOW).isoformat()
        for each in ("2030-02", "2030-02-03", "2030-02-03 04:05+02:00", "1w1h30m")
    ] == [
        "2030-02-01T00:00:00+00:00",
        "2030-02-03T00:00:00+00:00",
        "2030-02-03T04:05:00+02:00",
        "2030-03-03T10:30:00+00:00",
    ]
    for unclear in ("01/02/2030", "7", "1.5h", "1M", "999999999w"):
        with pytest.raises(BadInput, match=r"^--since: "):
            parse_moment("--since", unclear, NOW)


def test_a_file_is_unicode_or_is_refused_with_its_line(tmp_path):
    file = tmp_path / "file"
    with pytest.raises(BadInput, match="cannot be read: No such file"):
        read_text(file)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        file.write_text("a: 1\nb: Größe\n", encoding=encoding)
        assert read_text(file) == "a: 1\nb: Größe\n"
    file.write_text("a: 1\nb: Größe\n", encoding="cp1252")
    with pytest.raises(BadInput, match="line 2 is not UTF-8"):
        read_text(file)


def test_a_private_key_never_leaves_the_machine(tmp_path):
    for start in ("-----BEGIN OPENSSH PRIVATE KEY-----", "PuTTY-User-Key-File-3: ssh-ed25519"):
        (file := tmp_path / "key").write_text(f"{start}\n")
        with pytest.raises(BadInput, match="is a private key, and was not sent"):
            public_key_in(file)
