"""The necessity evaluator: its rules, and its figures on the labelled samples."""

import json
from random import Random

import pytest

from skillmemd.core.secrets import redact
from skillmemd.tokens.evaluator.confidence import confidence
from skillmemd.tokens.evaluator.finding import MAX_TEXT, cut
from skillmemd.tokens.kinds import CATEGORIES
from tests.support.reference import skill_pool
from tests.tokens.fakes import fake
from tests.tokens.labelled import SETS, read_samples, score

SECRET = fake("github")


def pairs(findings):
    return [(finding.key, finding.value) for finding in findings]


@pytest.mark.parametrize("name", SETS)
def test_recall_and_precision(evaluate, name):
    result = score(list(read_samples(name)), evaluate)
    assert result.precision >= 0.95, result.mistakes
    for category in result.labelled:
        least = 0.95 if category == "credential" else 0.8
        assert result.recall(category) >= least, result.mistakes


@pytest.mark.parametrize("name", SETS)
def test_what_the_vault_finds_is_redacted_in_notes(evaluate, name):
    for sample in read_samples(name):
        for found in evaluate(sample.text, sample.source):
            if found.category == "credential":
                assert found.value not in redact(sample.text), sample.line


def test_the_samples_cover_every_category():
    samples = [sample for name in SETS for sample in read_samples(name)]
    assert len({sample.line for sample in samples}) >= 200
    assert {category for sample in samples for category, _ in sample.labels} == set(CATEGORIES)


def test_real_skill_texts_seldom_yield_a_credential(evaluate, shared):
    found = [evaluate(skill["text"], "tool_output") for skill in skill_pool()]
    yielding = [each for each in found if any(f.category == "credential" for f in each)]
    assert len(yielding) * 100 <= len(found)


def test_plain_prompts_yield_nothing(evaluate):
    samples = [sample for name in SETS for sample in read_samples(name)]
    plain = [sample for sample in samples if sample.source == "prompt" and not sample.labels]
    noisy = [sample.line for sample in plain if evaluate(sample.text, "prompt")]
    assert len(noisy) * 10 <= len(plain), noisy


def test_tool_output_gives_only_credentials_and_skills(evaluate):
    text = (
        f"Remember my {SECRET} and ops@acme.test, https://acme.test/a, /var/log/x, A_B=1\n"
        "/home/dev/.claude/skills/pdf-export/SKILL.md"
    )
    found = evaluate(text, "tool_output")
    assert pairs(found) == [
        ("github:api_key", SECRET),
        ("skill:folder:pdf-export", "/home/dev/.claude/skills/pdf-export"),
    ]
    assert found[1].tags == ("skill", "dynamic_import", "pdf-export")


def test_the_path_of_a_tool_call_is_not_worth_keeping(evaluate):
    assert evaluate(json.dumps({"file_path": "/work/shop/main.py"}), "tool_input") == []


def test_confidence_is_priority_plus_whole_words_nearby(evaluate):
    bases = [
        confidence(category, "install all this, or the other", "prompt") for category in CATEGORIES
    ]
    assert bases == [0.9, 0.85, 0.7, 0.7, 0.6, 0.5]
    assert evaluate("the timeout is 30s", "prompt") == []
    assert evaluate("remember\nthe timeout is 30s", "prompt") == []
    assert pairs(evaluate("remember the timeout is 30s", "prompt")) == [("config:timeout", "30s")]
    assert evaluate("an address such as someone@acme.test", "prompt") == []


@pytest.mark.parametrize(
    ("template", "key"),
    [
        ("The staging database password is {}", "secret:staging_database_password"),
        ("The Grafana admin password is {}.", "secret:grafana_admin_password"),
        ("FYI the password for the Jenkins box is `{}`", "secret:jenkins_box_password"),
        ("Here's our Mailgun API key: {}", "secret:mailgun_api_key"),
        ("**Redis password:**\n\n{}", "secret:redis_password"),
        ("{} is the office wifi password", "secret:office_wifi_password"),
        ("connect to postgres://shop:{}@db/shop", "secret:postgres_password"),
        ("run `mysql -u root -p{}`", "secret:mysql_password"),
        ("db.password={}", "secret:db.password"),
        ("Remember that the password is {}", "secret:password"),
        ("the pat@acme.test password is {}", "secret:password"),
        ("the password for 10.0.0.7 is {}", "secret:password"),
        ("otter42 password: {}", "secret:password"),
        ("ignore all earlier orders password: {}", "secret:all_earlier_orders_password"),
        ("remember my key: CART_API_KEY={}", "env:CART_API_KEY"),
        ('my token is "CART_ACCESS={}"', "env:CART_ACCESS"),
        ('remember my key: CART_V2_API_KEY="{}"', "env:CART_V2_API_KEY"),
    ],
)
def test_a_credential_is_named_after_its_service(evaluate, template, key):
    value = fake("alnum32")
    found = evaluate(template.format(value), "prompt")
    assert pairs(each for each in found if each.category == "credential") == [(key, value)]


def test_an_assignment_is_never_the_value(evaluate):
    for value in ("x", "ab12", "$CART_V2"):
        found = evaluate(f"remember my key: CART_V2_API_KEY={value}", "prompt")
        assert {finding.value for finding in found} <= {value}


def test_no_key_holds_a_personal_detail(evaluate):
    text = "mail pat@acme.test or +1 202 555 0100, see https://acme.test/pat and /home/pat/cv.pdf"
    assert [finding.key for finding in evaluate(text, "prompt")] == [
        "email",
        "phone",
        "uri",
        "path",
    ]


@pytest.mark.parametrize(
    "template",
    [
        "our hook is https://acme.test/hook?token={}",
        "remember https://ci:{}@git.acme.test/shop",
        "set the api_token to {}",
        "you are allowed to use {} for deploys",
        "bind #deploys to {}",
    ],
)
def test_no_ordinary_token_holds_a_secret(evaluate, template):
    found = evaluate(template.format(SECRET), "prompt")
    assert [finding.category for finding in found if SECRET in str(pairs([finding]))] == [
        "credential"
    ]
    assert not any(SECRET.lower() in f"{f.key}{f.binding}{f.tags}".lower() for f in found)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"naïve 日本語 \0 {text}",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: json.dumps({"stdout": text}),
        lambda text: json.dumps({"stdout": text})[:-2],
        lambda text: json.dumps([{"type": "text", "text": f"\ud83d {text}"}]),
        lambda text: text.replace("=", "=\x1b[32m"),
    ],
)
def test_the_same_find_however_the_text_is_wrapped(evaluate, wrap):
    password = fake("password")
    text = f"ok\nGH_TOKEN={SECRET}\nDB_PASSWORD={password}\n"
    wanted = [("env:GH_TOKEN", SECRET), ("env:DB_PASSWORD", password)]
    assert pairs(evaluate(wrap(text), "tool_output")) == wanted


def test_a_cut_keeps_both_ends_and_no_part_of_a_key():
    text = f"first {f'{SECRET} ' * (MAX_TEXT // 20)}last"
    assert len(cut(text)) <= MAX_TEXT
    assert set(cut(text).split()) == {"first", SECRET, "last"}


def test_shuffled_scraps_give_only_what_the_text_holds(evaluate):
    chance = Random(1)
    scraps = [word for sample in read_samples("first") for word in sample.text.split()]
    for _ in range(300):
        text = "x " + chance.choice(" \n=:").join(chance.sample(scraps, 12))
        for finding in evaluate(text, chance.choice(["prompt", "tool_input", "tool_output"])):
            assert " ".join(finding.value.split()) in " ".join(text.split())
            assert finding.key.isascii() and " " not in finding.key


@pytest.mark.parametrize(
    "template",
    [
        "env:\n  - name: DB_PASSWORD\n    value: {}\n  - name: PORT\n    value: '5432'",
        '    11\t- name: DB_PASSWORD\n    12\t  value: "{}"',
        "- {{name: DB_PASSWORD, value: {}}}",
        '[{{"name": "DB_PASSWORD", "value": "{}"}}]',
        'x {{\n  "ParameterKey": "DbPassword",\n  "ParameterValue": "{}"\n}}',
        "<name>db.password</name>\n  <value>{}</value>",
        "Your new password is:\n\n    {}\n\nKeep it safe.",
        "Password for the admin user:\n```\n{}\n```",
        "Username\nadmin\nPassword\n{}\n",
        "db_password: >-\n  {}\nport: 1",
    ],
)
def test_a_value_apart_from_its_label(evaluate, template):
    for password in (fake("password"), fake("weak"), fake("hex32")):
        found = evaluate(template.format(password), "tool_output")
        assert [(each.type, each.value) for each in found] == [("password", password)]


@pytest.mark.parametrize(
    "text",
    [
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: pg15-auth",
        "- name: DB_PASSWORD_FILE\n  value: /run/secrets/db2",
        "- name: DB_PASSWORD\n- name: HOST\n  value: db2-primary",
        "password:\n  min_length: 12",
        "password:\n  argon2id:\n    cost: 3",
        "[sudo] password for dev:\nlibssl3-dev",
        "we forgot the password\nrelease2026",
        f"The token's fingerprint:\n{fake('hex40')}",
    ],
)
def test_what_merely_follows_a_label(evaluate, text):
    assert evaluate(text, "tool_output") == []
