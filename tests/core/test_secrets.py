import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmemd.core.secrets import REDACTED, RULES, find_secrets, is_secret_name, redact

# Samples are assembled here, so that no scanner takes this file for a leak.
BODY = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVc"
SAMPLES = {
    "private_key": f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    "anthropic": f"sk-ant-api03-{BODY}.{BODY}",
    "openai": f"sk-proj-{BODY}",
    "github": f"github_pat_{BODY}",
    "gitlab": f"glpat-{BODY}",
    "aws": "AKIA" + BODY.upper()[:16],
    "google": f"AIza{BODY}",
    "slack": f"xoxb-1234-{BODY}",
    "stripe": f"sk_live_{BODY}",
    "supabase": f"sb_secret_{BODY}",
    "huggingface": f"hf_{BODY}",
    "npm": f"npm_{BODY}",
    "pypi": f"pypi-AgE{BODY}",
    "digitalocean": f"dop_v1_{'9f3c' * 16}",
    "shopify": f"shpat_{'9f3c' * 8}",
    "linear": f"lin_api_{BODY}Kq7w",
    "groq": f"gsk_{BODY}{BODY[:16]}",
    "sendgrid": f"SG.{BODY}.{BODY}",
    "facebook": f"EAAG{BODY * 3}",
    "telegram": f"123456789:AA{BODY[:33]}",
    "jwt": f"eyJ{BODY}.{BODY}.{BODY}",
    "webhook": f"https://hooks.slack.com/services/T1/{BODY}",
    "url_password": f"postgres://shop:p@{BODY}@db.example/shop",
    "bearer": f"Bearer {BODY}",
    "basic_auth": f"Authorization: Basic {BODY}==",
}


@pytest.mark.parametrize("kind", [rule.kind for rule in RULES])
def test_each_rule_finds_its_sample(kind):
    text = f"We use {SAMPLES[kind]}. Then more."
    assert [secret.kind for secret in find_secrets(text)] == [kind]
    assert BODY[:12].lower() not in redact(text).lower()
    assert redact(text).endswith(". Then more.")


@pytest.mark.parametrize(
    "template",
    [
        "export DB_PASSWORD={}",
        'password = "{} and spaces"',
        '{{"clientSecret": "{}"}}',
        '{{\\"api_key\\": \\"{}\\"}}',
        "db.password: {}",
        "**API key:** `{}`",
        "the password is {}.",
        "run --token {} now",
        "AWS_SECRET_ACCESS_KEY={}",
        "secret token: {}",
        "- name: DB_PASSWORD\n  value: {}",
        '{{"name": "API_KEY", "value": "{}"}}',
        "<name>db.password</name>\n<value>{}</value>",
        "**Password:**\r\n\r\n`{}`\r\nNext.",
        "secret: |\n  {}",
        "DEPLOY_KEY={}",
        "Set `DB_PW={}` first",
        "db_pw: {}",
        "mysql -u root -p{} shop",
        "Run `/usr/bin/mysqldump -p{}`.",
        "curl -u admin:{} https://ci.example",
        "sshpass -p {} ssh db",
        "the password for the staging database is {}",
        "<password>{}</password>",
    ],
)
def test_a_secret_is_known_by_its_field(template):
    redacted = redact(template.format("hunter2.x9"))
    assert "hunter2" not in redacted
    assert "x9" not in redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "Token: a unit of text. The password is hashed with argon2id.",
        "max_tokens=4096, API_KEY=$API_KEY, password: <yours>",
        "Use task-management-for-the-whole-team and sk-learn-compatible-estimators.",
        "Commit 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39 at https://example.org:8080/a@b",
        "docker run -u 1000:1000 -p 8080:80 db; mysql -p shop; curl -u admin:$PASSWORD; ls",
        "date -u 12:30:00",
        "SSH_KEY=~/.ssh/deploy, CACHE_KEY=users, key: value, sorted(key=len), auth=basic",
        "Bearer authentication-is-required; the token is refreshed hourly",
        "- name: DB_PASSWORD\n  valueFrom:\n- name: MAX_TOKENS\n  value: 4096",
        "name: API_KEY\nvalue: ${API_KEY}\npassword:\n  sha256:\nToken:\nRotated every 30 days",
    ],
)
def test_prose_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "template", ["DEPLOY_KEY={}", "DB_PW={}", "mysql -p{}", "curl -u admin:{}", "password={}"]
)
@pytest.mark.parametrize("value", ["otter", "1<b", "Zq" * 90])
def test_a_value_too_plain_for_the_vault_is_redacted_all_the_same(template, value):
    assert redact(template.format(value)) == template.format(REDACTED)


def test_a_private_key_without_its_end_is_redacted():
    assert redact(SAMPLES["private_key"].rpartition("\n")[0]) == REDACTED


def test_names():
    assert all(map(is_secret_name, ["db.password", "apiKey", "GITHUB_TOKEN", "SECRET_KEY_BASE"]))
    assert not any(map(is_secret_name, ["max_tokens", "key", "compass", "token_count"]))


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(), st.text(), st.sampled_from(sorted(SAMPLES.values())))
def test_no_surrounding_text_hides_a_key(before, after, sample):
    assert BODY not in redact(f"{before} {sample} {after}")
