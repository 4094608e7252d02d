"""References, reply headers and the order of tags."""

import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry import headers, tag_order
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared.reference import Malformed, Reference, parse
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
DIGEST = "sha256:" + "ab" * 32
DRIVER = "nvcr.io/nvidia/driver"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ubuntu", ("docker.io", "library/ubuntu", None, None)),
        ("nvidia/cuda:12.4.1", ("docker.io", "nvidia/cuda", "12.4.1", None)),
        ("index.docker.io/ubuntu:24.04", ("docker.io", "library/ubuntu", "24.04", None)),
        ("localhost:5000", ("docker.io", "library/localhost", "5000", None)),
        ("localhost/a", ("localhost", "a", None, None)),
        ("Mirror/a", ("Mirror", "a", None, None)),
        ("[::1]:5000/a__b/c--d:T_1", ("[::1]:5000", "a__b/c--d", "T_1", None)),
        (f"{DRIVER}:525.60.13-", ("nvcr.io", "nvidia/driver", "525.60.13-", None)),
        (f"{DRIVER}:1@{DIGEST}", ("nvcr.io", "nvidia/driver", "1", DIGEST)),
    ],
)
def test_references(text, expected):
    assert parse(text) == Reference(*expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (f"{DRIVER}:-ubuntu22.04", "the version is empty"),
        (f"{DRIVER}:{DIGEST}-5.15.0-130-generic", "a digest follows a colon"),
        (f"{DRIVER}@{DIGEST}-ubuntu22.04", "text follows the digest"),
        (f"{DRIVER}@{DIGEST[:-1]}", "63 hexadecimal digits"),
        (f"{DRIVER}@sha256:{'AB' * 32}", "digest has upper-case"),
        (f"{DRIVER}@580", "not a digest"),
        (f"{DRIVER}:", "tag is empty"),
        (f"{DRIVER}:1:2", "two tags"),
        (f"{DRIVER}:1/driver:2", "a path follows its tag"),
        (f"{DRIVER}:535-6.1.0+rpt", "holds a +"),
        (f"{DRIVER}:{'a' * 129}", "129 characters"),
        (f"{DRIVER}:1\n", "white space"),
        (f"{DRIVER}:é", "the character '\\xe9'"),
        (f"{DRIVER}:{{{{ version }}}}", "template"),
        (f"https://{DRIVER}", "URL scheme https://"),
        ("nvcr.io/NVIDIA/driver", "upper-case"),
        ("nvcr.io/nvidia//driver", "empty part"),
        ("/driver:1", "the repository is empty"),
        ("nvcr.io/:1", "no repository"),
        ("nvcr.io/nvidia/driver-", "separator"),
        ("nvcr.io/" + "a" * 256, "256 characters"),
        ("nvcr..io/a", "not a host name"),
        ("nvcr.io:99999/a", "port"),
        ("[:::]/a", "IPv6"),
        ("robot:secret@nvcr.io/a", "a path follows its @"),
        (DIGEST, "without a repository"),
    ],
)
def test_a_malformed_reference_has_its_cause_named(text, cause):
    with pytest.raises(Malformed, match=re.escape(cause)):
        parse(text)


def joined(separator, parts):
    return st.lists(parts, min_size=1, max_size=3).map(separator.join)


WORDS = st.text("abz019", min_size=1, max_size=4)
REFERENCES = st.builds(
    Reference,
    st.sampled_from(["nvcr.io", "localhost", "mirror:5000", "10.0.0.1:443", "[fd00::1]", "A-b.example"]),
    joined("/", st.sampled_from([".", "_", "__", "-", "---"]).flatmap(lambda separator: joined(separator, WORDS))),
    st.none() | st.builds(str.__add__, st.sampled_from("aZ0_"), st.text("aZ0_.-", max_size=127)),
    st.none() | st.binary(min_size=32, max_size=32).map(lambda data: f"sha256:{data.hex()}"),
)


@seeded
@given(REFERENCES)
def test_every_valid_reference_is_read_back(reference):
    assert parse(str(reference)) == reference


@seeded
@given(REFERENCES, st.integers(0, 200), st.integers(0, 3), st.text(":/@.-_+ A[]%?#\\é\n\0", max_size=2))
def test_a_damaged_reference_is_refused_or_is_safe_in_a_url(reference, place, cut, inserted):
    text = str(reference)
    place %= len(text)
    try:
        parsed = parse(text[:place] + inserted + text[place + cut :])
    except Malformed as error:
        assert re.fullmatch(r"[a-z].*[^.]", str(error))
    else:
        assert parse(str(parsed)) == parsed
        assert re.fullmatch(r"[\w.:\[\]-]+(/\w[\w.:-]*)+", f"{parsed.name}/{parsed.pulled_as}", re.ASCII)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('Bearer realm="https://a/t",scope="repository:a:pull,push"', {"scope": "repository:a:pull,push"}),
        ('Bearer realm="https://a/t",scope=""', {"scope": ""}),
        ("bearer Realm = https://a/t , service=a.b", {"service": "a.b"}),
        ('Negotiate YQ==, Basic realm="x, y", Bearer realm="https://a/t"', {}),
    ],
)
def test_challenges(header, expected):
    assert headers.answerable_challenge(header) == headers.Challenge("bearer", {"realm": "https://a/t"} | expected)


@pytest.mark.parametrize("header", ["", "Bearer", 'Bearer realm=""', 'realm="x"', "Negotiate"])
def test_challenges_that_cannot_be_answered(header):
    assert headers.answerable_challenge(header) is None


NAMES = st.text("abc_-", min_size=1, max_size=5)
VALUES = st.text('a ,="\\:/;', max_size=12)


@seeded
@given(
    st.lists(st.tuples(NAMES, st.dictionaries(NAMES, VALUES, max_size=3)), max_size=3), st.sampled_from([",", " , "])
)
def test_every_written_challenge_is_read_back(written, comma):
    def quote(value):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    header = comma.join(
        f"{scheme.upper()} " + comma.join(f"{name.upper()}={quote(value)}" for name, value in parameters.items())
        for scheme, parameters in written
    )
    assert headers.challenges(header) == [headers.Challenge(*each) for each in written]


@seeded
@given(st.lists(st.sampled_from(["Bearer", "Basic", "realm", "=", '"', "\\", ",", " "]) | st.text(max_size=3)))
def test_any_header_gives_a_usable_challenge_or_none(pieces):
    challenge = headers.answerable_challenge("".join(pieces))
    assert challenge is None or challenge.scheme == "basic" or challenge.parameters["realm"]


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ('</a?last=1,2>; rel="next"', "/a?last=1,2"),
        ('</p>; rel="prev", </n>; title="x"; REL=next', "/n"),
        ('</p>; rel="prev"', None),
        ("/n; rel=next", None),
    ],
)
def test_links(header, target):
    assert headers.next_page(header) == target


@pytest.mark.parametrize(
    ("header", "date", "seconds"),
    [
        ("7", "", 7),
        ("Thu, 01 Jan 1970 00:02:00 GMT", "", 20),
        ("Thu, 01 Jan 2026 00:00:09 GMT", "Thu, 01 Jan 2026 00:00:04 GMT", 5),
        ("Thu Jan  1 00:00:01 1970", "", 0),
        *((header, "", None) for header in ("", "-1", "soon", "nan")),
    ],
)
def test_retry_after(header, date, seconds):
    assert headers.retry_after(header, date, now=100) == seconds


def test_version_order():
    ordered = ["1234567-ubi8", "latest", "v9.0.0", "v24.9.2", "v25.10.0-rc.2", "v25.10.0-rc.10", "v25.10.0"]
    ordered += ["580.9.1-rhel9.4", "580.9.1-rhel10.0", "580.82.07-rhel9.4", "580.178.04-rhel9.4"]
    assert tag_order.in_version_order(sorted(ordered)) == ordered


VERSIONS = ("535.129.03", "535.261.03", "570.172.08", "580.82.07", "580.178.04")
PRECOMPILED = ("535-5.15.0-69-generic", "580-5.15.0-130-generic", "580-5.15.0-131-generic", "580-6.8.0-1-aws")
TAGS = [f"{version}-{system}" for version in VERSIONS for system in ("ubuntu22.04", "rhel9.4")]
TAGS += [f"{start}-ubuntu22.04" for start in PRECOMPILED] + ["535.1-rhel9.6", "latest"]


@pytest.mark.parametrize(
    ("missing", "first"),
    [
        ("535.200.01-rhel9.4", ["535.261.03-rhel9.4", "535.129.03-rhel9.4", "570.172.08-rhel9.4"]),
        ("535.129.03-talosv1.6.1", ["535.129.03-ubuntu22.04", "535.129.03-rhel9.4", "535.261.03-ubuntu22.04"]),
        ("580.82.07-rhel9.6", ["535.1-rhel9.6", "580.82.07-rhel9.4", "580.82.07-ubuntu22.04"]),
        ("580.82.07-", ["580.82.07-ubuntu22.04", "580.82.07-rhel9.4"]),
        ("580-5.15.0-69-generic-ubuntu22.04", [f"{PRECOMPILED[index]}-ubuntu22.04" for index in (0, 2, 1, 3)]),
        ("latets", ["latest"]),
        (None, ["580.178.04-ubuntu22.04", "580.178.04-rhel9.4", "580.82.07-ubuntu22.04"]),
    ],
)
def test_nearest_tags(missing, first):
    nearest = tag_order.nearest(missing, TAGS)
    assert nearest[: len(first)] == first
    assert len(set(nearest)) == 6


def test_many_versions_do_not_crowd_out_the_same_version():
    tags = [f"580.{minor}-rhel9" for minor in range(1, 20)] + ["580.50-rhel9.6"]
    assert tag_order.nearest("580.50-rhel9", tags)[-2:] == ["580.15-rhel9", "580.50-rhel9.6"]
