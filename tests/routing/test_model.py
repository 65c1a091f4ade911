import hashlib
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from skillmemd.config import Config
from skillmemd.routing.download import REVISIONS
from tests.routing.library import CHAT, PROMPTS, SKILLS, real_model, refs, stock
from tests.support.waiting import wait_for

#: Shares no word with any skill.
PARAPHRASE = "my vehicle makes a grinding noise when stopping"


@pytest.fixture
def hub(home):
    """A hub on loopback that has the real model under two names. Gives each request's
    path and headers."""
    model, asked = Path(real_model()), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.path, self.headers))
            file = model / re.sub(r"^/((some|Xenova)/[^/]+/resolve/\w+/)?", "", self.path)
            data = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if data else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home.env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield asked
        server.shutdown()


def test_the_model_finds_what_words_cannot_and_the_gate_holds(home):
    stock(home)
    home.add_skill("invoices", "生成增值税发票并导出表格")
    assert home.start().call("search", query=PARAPHRASE) == []
    home.configure({"routing.model": real_model()})
    state = home.json("index", "--wait")
    assert (state["embedded"], state["model"]) == (len(SKILLS) + 1, real_model())
    assert "words and embeddings" in home.call("status")["routing"]
    assert refs(home.call("search", query=PARAPHRASE))[0] == "car-repair"
    for name, prompt in {**PROMPTS, "invoices": "请帮我生成一张增值税发票"}.items():
        assert refs(home.call("suggest", prompt=prompt))[0] == name
    for prompt in (*CHAT, "好的，继续", "", "\0\x01" * 500, "a" * 1_000_000):
        assert home.call("suggest", prompt=prompt) == []
    home.configure({"routing.model": ""})
    assert home.call("index")["model"] is None and home.call("search", query=PARAPHRASE) == []


def test_a_projects_skills_get_vectors_while_the_others_file_stays_as_it_is(home):
    stock(home)["car-repair"].unlink()
    (home.path / ".claude").mkdir()
    shop = home.add_project("shop")
    home.add_skill("car-repair", SKILLS["car-repair"], into=shop / ".claude/skills")
    home.configure({"routing.model": real_model()})
    home.start().call("index", wait=True)
    (file,) = home.paths.cache.glob("*/*.vectors")
    before = file.read_bytes()
    home.call("context", dir=shop)
    assert home.call("index", wait=True)["embedded"] == len(SKILLS)
    assert refs(home.call("search", query=PARAPHRASE, dir=shop))[0] == "shop/car-repair"
    assert file.read_bytes() == before


def test_status_never_credits_a_new_model_with_the_old_ones_vectors(home):
    stock(home)
    home.configure({"routing.model": real_model()})
    home.start().call("index", wait=True)
    home.configure({"routing.model": str(home.path / "absent")})
    assert home.call("status")["routing"].startswith("words only")


def test_vectors_are_computed_in_the_background_and_kept_by_content(home):
    stock(home)
    home.configure({"routing.model": real_model()})
    home.start()
    wait_for(lambda: "words and embeddings" in home.call("status")["routing"], timeout=120)
    home.kill()
    (stored,) = home.paths.cache.glob("vectors-*/*")
    written = stored.stat().st_mtime_ns
    assert home.start().call("index", wait=True)["embedded"] == len(SKILLS)
    assert stored.stat().st_mtime_ns == written

    home.add_skill("car-repair", "Knit woollen socks.", into=home.paths.library)
    wait_for(lambda: home.call("index", wait=True) and stored.stat().st_mtime_ns != written)
    home.call("index", wait=True)
    assert refs(home.call("search", query="yarn and needles"))[0] == "car-repair"
    home.stop()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert home.start().call("index", wait=True)["embedded"] == len(SKILLS)


def test_words_answer_while_the_index_is_unfinished_and_the_child_dies_with_us(home):
    stock(home)
    for number in range(300):
        body = "\n".join(f"Step {step} of job {number} comes next." for step in range(8))
        home.add_skill(f"job-{number}", body=body)
    home.start().call("index", wait=True)
    home.configure({"routing.model": real_model()})
    home.call("index")
    (child,) = wait_for(psutil.Process(home.pid()).children)
    child.suspend()
    try:
        assert "words only for now" in home.call("status")["routing"]
        assert refs(home.call("suggest", prompt=PROMPTS["pdf-forms"])) == ["pdf-forms"]
    finally:
        child.resume()
    home.kill()
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_missing_or_broken_model_leaves_words_and_says_so(home):
    stock(home)
    folder = home.path / "model"
    home.configure({"routing.model": "some/model"})
    assert "index --download" in home.start().call("index", wait=True)["note"]
    home.configure({"routing.model": "~/model"})
    home.call("index", wait=True)
    assert "no model in the folder" in home.call("status")["routing"]
    assert str(folder) in home.ctl("index", "--download", status=1).stderr

    shutil.copytree(real_model(), folder)
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / name).write_bytes(b"broken")
        assert home.call("index", wait=True)["embedded"] == 0
        status = home.call("status")
        assert "words only" in status["routing"] and "does not load" in status["problems"][0]
        assert refs(home.call("suggest", prompt=PROMPTS["pdf-forms"])) == ["pdf-forms"]
        shutil.copy(Path(real_model(), name), folder / name)
    assert home.call("index", wait=True)["embedded"] == len(SKILLS)
    assert home.call("status")["problems"] == []


def test_only_the_client_downloads(home, hub):
    stock(home)
    home.configure({"routing.model": "no/such"})
    assert home.start().call("index", wait=True)["model"] is None and hub == []
    assert "Cannot download no/such" in home.ctl("index", "--download", status=1).stderr

    home.configure({"routing.model": "some/model"})
    assert home.json("index", "--download", "--wait")["embedded"] == len(SKILLS)
    hub.clear()
    home.ctl("index", "--download")
    assert hub == []
    next(home.paths.data.glob("models/some*/onnx/*.onnx")).write_bytes(b"broken")
    assert home.json("index", "--download", "--wait")["model"] == "some/model"


def test_the_default_model_comes_from_one_commit_and_gets_no_saved_token(home, hub):
    saved = home.path / ".cache/huggingface/token"
    saved.parent.mkdir(parents=True)
    saved.write_text("saved-for-private-models")
    home.configure({"routing.model": Config().routing.model})
    assert home.start().json("index", "--download", "--wait")["model"] == Config().routing.model
    assert {path.split("/")[4] for path, _ in hub if "/resolve/" in path} == {*REVISIONS.values()}
    assert not any("Authorization" in headers for _, headers in hub)

    home.configure({"routing.model": "some/model"})
    home.ctl("index", "--download")
    assert hub[-1][1]["Authorization"] == "Bearer saved-for-private-models"
