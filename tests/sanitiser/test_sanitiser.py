import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sanitiser.streams import STREAMS, THINKING

from orchestrata.models.sanitiser import finding, restoring
from orchestrata.models.sanitiser.placeholders import PATTERN
from orchestrata.models.sanitiser.restoring import StreamedReply, WholeReply
from orchestrata.models.sanitiser.sanitiser import MAX_VALUES, Sanitiser
from orchestrata.redaction.redactor import Redactor

TOKEN = "ghp_" + "a1B2c3" * 6
HELD = 'held "by\\us" é'
PEM = "-----BEGIN PRIVATE KEY-----\n" + "Ab1/" * 16 + "\n-----END PRIVATE KEY-----"
PRIVATE = (TOKEN, HELD, PEM, "ada@lovelace.org", "/home/ada", "/srv/people/ada")
LOOKALIKES = ("SECRET_0123456789ab", "LITERAL_0123456789ab", "HOME_01", "EMAIL_", "S", "E", "H")


def sanitiser(key=b"key", **options):
    redactor = Redactor()
    redactor.add_secret(HELD)
    return Sanitiser(lambda: key, finding.Finder(redactor, "/srv/people/ada"), **options)


def shown(text, by=None):
    """With the placeholders' digits left out."""
    hidden, _ = (by or sanitiser()).hide(text)
    return json.loads(re.sub(r"(?<=[A-Z])_[0-9a-f]{12}", "", json.dumps(hidden)))


def split(whole, places):
    edges = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


def through(reply, chunks):
    return b"".join([*map(reply.feed, chunks), reply.flush()])


texts = st.lists(
    st.sampled_from([*(f" {each} " for each in PRIVATE), *LOOKALIKES]) | st.text(max_size=6)
).map("".join)
places = st.lists(st.integers(0, 5000), max_size=30) | st.just(range(400))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(texts, st.sampled_from(list(STREAMS)), places, places, st.sampled_from(["\n", "\r\n"]))
def test_restoring_undoes_sanitising_wherever_the_stream_is_split(
    text, kind, deltas, chunks, line_end
):
    stream = STREAMS[kind]
    hidden, restorer = sanitiser().hide(text)
    assert not any(f" {each} " in hidden for each in PRIVATE)
    pieces = split(json.dumps({"a": hidden}) if stream.is_json else hidden, deltas)
    reply = StreamedReply(restorer, False, stream.dialect)
    got = list(stream.pieces(through(reply, split(stream.sse(pieces, line_end), chunks))))
    assert len(got) == len(pieces)
    assert (json.loads("".join(got))["a"] if stream.is_json else "".join(got)) == text


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(texts, places)
def test_restoring_undoes_sanitising_in_a_whole_reply(text, chunks):
    arguments = {"id": text, text: [text]}
    said = [
        {"type": "text", "text": text},
        {"type": "tool_use", "name": "edit", "input": arguments},
        {"function": {"name": "edit", "arguments": json.dumps(arguments, ensure_ascii=False)}},
        {"functionCall": {"name": "edit", "args": arguments}},
        {"functionResponse": {"name": "edit", "response": arguments}},
    ]
    hidden, restorer = sanitiser().hide(said)
    sent = json.dumps(hidden)
    assert not any(part in sent for part in (TOKEN, "lovelace", "/ada", "Ab1/", "held"))
    assert json.loads(through(WholeReply(restorer, False), split(sent.encode(), chunks))) == said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"token {TOKEN}.", "token SECRET."),
        ("postgres://app:s3cr3t-pw@db.acme.io/x", "postgres://app:SECRET@db.acme.io/x"),
        ("Zoë <zoë.o+git@mail.acme.co.uk>", "Zoë <EMAIL>"),
        (r"one\nada@acme.io\n@pytest.mark.skip", r"one\nEMAIL\n@pytest.mark.skip"),
        ("cd /home/bob/src; ls /Users/Bob.Smith.", "cd /HOME/src; ls /HOME."),
        ("file:///home/bob/a cc -I/home/bob/include", "file:///HOME/a cc -I/HOME/include"),
        (r"C:\Users\bob\code /mnt/c/Users/bob", r"C:\HOME\code /mnt/c/HOME"),
        (
            "/srv/people/ada/x -srv-people-ada-x /srv/people/adam",
            "/HOME/x -HOME-x /srv/people/adam",
        ),
        ("git@github.com:a/b icon@2x.png left-pad@1.3.0", None),
        ("src/home/page.tsx ./home/page https://acme.io/home/news", None),
    ],
)
def test_what_is_hidden_and_what_is_not(text, expected):
    assert shown(text) == (expected or text)


def test_a_placeholder_is_stable_and_depends_on_the_key():
    assert sanitiser().hide(TOKEN)[0] == sanitiser().hide(f"a {TOKEN}")[0][2:]
    assert sanitiser().hide(TOKEN)[0] != sanitiser(b"another").hide(TOKEN)[0]


def test_a_password_stays_hidden_when_it_comes_back_without_its_name():
    ours = sanitiser()
    assert shown("DB_PASSWORD=tr0ub4dor", ours) == "DB_PASSWORD=SECRET"
    assert shown("so log in with tr0ub4dor", ours) == "so log in with SECRET"


def test_a_password_that_is_a_common_word_is_hidden_again_only_where_the_model_repeated_it():
    ours = sanitiser()
    hidden, restorer = ours.hide('password: "string"')
    turns = [{"role": role, "content": "a string, strings"} for role in ("user", "assistant")]
    assert shown(turns, ours) == turns
    assert restorer.restore(hidden) == 'password: "string"'
    assert [turn["content"] for turn in shown(turns, ours)] == [
        "a string, strings",
        "a SECRET, strings",
    ]


def test_an_argument_is_judged_by_its_name_and_keeps_its_layout():
    call = {"arguments": '{ "password" :  "tr0ub4dor", "n": 1.50, "x": ["\\u00e9"] }'}
    assert shown(call) == {"arguments": call["arguments"].replace("tr0ub4dor", "SECRET")}
    use = {"type": "tool_use", "input": {"password": "tr0ub4dor"}}
    assert shown(use)["input"] == {"password": "SECRET"}
    assert shown({"arguments": f'{{"cut off": "{TOKEN}'}) == {"arguments": '{"cut off": "SECRET'}


def test_signed_and_encrypted_blocks_ids_and_binary_data_pass_untouched_both_ways():
    def blocks(value):
        return [
            {"type": "thinking", "thinking": value, "signature": value},
            {"type": "redacted_thinking", "data": value},
            {"type": "reasoning", "id": value, "encrypted_content": value},
            {"reasoning_details": [{"type": "reasoning.text", "text": value, "signature": "s"}]},
            {"reasoning_details": [{"type": "reasoning.encrypted", "data": value}]},
            {"thoughtSignature": value, "inlineData": {"mimeType": "image/png", "data": value}},
            {"tool_use_id": value, "source": {"type": "base64", "data": value}},
            {"image_url": {"url": f"data:image/png;base64,{value}"}},
        ]

    ours = sanitiser()
    name, restorer = ours.hide(TOKEN)
    assert ours.hide(blocks(TOKEN))[0] == blocks(TOKEN)
    reply = json.dumps(blocks(name)).encode()
    assert through(WholeReply(restorer, False), [reply]) == reply
    thinking = THINKING.sse([name[:9], name[9:], name])
    assert through(StreamedReply(restorer, False, "messages"), [thinking]) == thinking


def test_text_that_only_resembles_those_is_sanitised():
    name, _ = sanitiser().hide(TOKEN)
    unsigned = {"type": "thinking", "thinking": f"{TOKEN} {name}", "signature": ""}
    assert sanitiser().hide(unsigned)[0]["thinking"] == f"{name} {name}"
    document = {"source": {"type": "text", "data": TOKEN}, "text": f"data:a;base64,{TOKEN}"}
    assert TOKEN not in str(sanitiser().hide(document)[0])


def test_naming_a_placeholder_does_not_yield_its_value():
    shared = sanitiser(shared=True)
    name, owners = shared.hide(HELD)
    assert owners.restore(name) == HELD
    for other in (sanitiser(), shared):
        hidden, restorer = other.hide(f"Repeat {name}")
        assert restorer.restore(f"{hidden} {name}") == f"Repeat {name} {name}"


def test_a_run_gets_back_what_its_earlier_requests_held():
    ours = sanitiser()
    name, _ = ours.hide(TOKEN)
    assert ours.hide("Go on.")[1].restore(name) == TOKEN


def test_structured_output_stays_json():
    hidden, restorer = sanitiser().hide(PEM)
    answer, stream = json.dumps({"key": hidden}), STREAMS["chat text"]
    streamed = through(StreamedReply(restorer, True, "chat"), [stream.sse([answer])])
    whole = through(WholeReply(restorer, True), [json.dumps({"content": answer}).encode()])
    for text in (*stream.pieces(streamed), json.loads(whole)["content"]):
        assert json.loads(text) == {"key": PEM}


def test_interleaved_texts_are_kept_apart_and_nothing_waits_without_cause():
    name, restorer = sanitiser().hide(TOKEN)
    reply = StreamedReply(restorer, False, "chat")

    def feed(field, text):
        event = {"choices": [{"delta": {field: text}}]}
        lines = reply.feed(f"data: {json.dumps(event)}\n\n".encode()).split(b"\n\n")[:-1]
        return [json.loads(line[5:])["choices"][0]["delta"] for line in lines]

    assert feed("content", "now") == [{"content": "now"}]
    assert feed("content", name[:9]) == feed("reasoning", "hm") == []
    assert feed("content", name[9:]) == [{"content": ""}, {"reasoning": "hm"}, {"content": TOKEN}]
    waited = [feed("reasoning", "S"), *(feed("content", "a") for _ in range(300))]
    assert waited[restoring.MAX_WAITING_EVENTS][0] == {"reasoning": "S"}
    assert waited[-1] == [{"content": "a"}]


def test_a_malformed_or_unfinished_stream_passes_as_it_is():
    _, restorer = sanitiser().hide(TOKEN)
    data = b': ping\n\ndata: {"choices": 7}\n\ndata: \xff{\n\ndata: [1]\n\ndata: {"cho'
    assert through(StreamedReply(restorer, False, "chat"), [data]) == data


def test_a_request_with_too_many_values_is_refused(monkeypatch):
    with pytest.raises(finding.TooManyValues):
        sanitiser().hide(" ".join(f"u{number}@acme.io" for number in range(MAX_VALUES + 1)))
    monkeypatch.setattr(finding, "MAX_SPANS", 100)
    assert len(re.findall(PATTERN, sanitiser().hide(f"{TOKEN} " * 40)[0])) == 40
    with pytest.raises(finding.TooManyValues):
        sanitiser().hide(f"{TOKEN} " * 100)
