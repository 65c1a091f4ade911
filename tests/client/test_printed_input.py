"""What skillmemctl prints can be typed back."""

import json
import re
import subprocess


def test_a_printed_time_is_accepted_back_and_a_zone_keeps_its_meaning(home):
    home.add_skill("review")
    home.paths.memory.mkdir()
    # The second is in the hour that Berlin has twice.
    times = ["2026-07-01T10:00:00.5Z", "2025-10-26T01:30:00.5Z", "2026-07-01T11:00:00Z"]
    events = (
        {"id": str(number), "timestamp": time, "skill_ref": "review", "kind": "invoke"}
        for number, time in enumerate(times)
    )
    (home.paths.memory / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    home.start()
    berlin = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}

    def between(since, until):
        found = home.json("events", "--since", since, "--until", until, env=berlin)
        return [event["id"] for event in found]

    printed = re.findall(r"(?m)^[\d-]+ [\d:]+", home.ctl("events", env=berlin).stdout)
    assert sorted(printed) == ["2025-10-26 02:30:00", "2026-07-01 12:00:00", "2026-07-01 13:00:00"]
    assert [between(time, time) for time in sorted(printed)] == [["1"], ["0"], ["2"]]
    assert between("2026-07-01T10:30:00Z", "2026-07-01 06:00-05:00") == ["2"]
    assert home.json("stats", "--since", "2026-07-01 13:00:00", env=berlin)[0]["uses"] == 1
    assert home.json("stats", "--since", "99999 days ago")[0]["uses"] == 3


def test_a_printed_command_runs_for_any_name(home):
    names = ("-x", "it's $HOME; *")
    for name in names:
        home.add_skill("plain").parent.rename(home.path / ".claude/skills" / name)
    home.start()
    for name in names:
        home.call("block", skills=[name])
        (command,) = re.findall(
            r"`(skillmemctl unblock .*)`", home.ctl("explain", "--", name).stdout
        )
        subprocess.run(command, shell=True, env=home.env, check=True, capture_output=True)
        assert home.call("explain", skill=name)["status"] != "blocked"
