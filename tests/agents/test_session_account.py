"""With real agents: `session` tells what reached the model, and a notice never does."""

import pytest

from tests.support.stage import Stage


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_the_account_of_a_session_is_what_the_model_got(rig, home, name):
    stage = Stage(rig, home, name, 20)
    home.add_skill("pdf-forms", "Fills in PDF forms and merges PDF files.", into=stage.folder)
    home.configure({"routing.notice": True, "memory.working_memory_max": 2})
    home.setup()
    members = stage.ordinary(stage.names)[:2]
    home.call("pin", skills=members)
    home.call("index", wait=True)

    request = stage.turn("fill in this PDF form and merge the PDF files").first
    (session,) = home.call("session", list=True)
    assert sorted(session["described"]) == sorted(members)
    assert "pdf-forms" in session["suggested"]
    assert {*session["described"], *session["suggested"]} == stage.described_in(request)
    assert "skillmem: suggested" not in request
