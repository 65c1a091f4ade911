#!/usr/bin/env bash
# One case of check_installs.sh: PYTHON INSTALLER URL EXTRAS, with a HOME that does not exist yet.
set -euxo pipefail
python=$1 installer=$2 url=$3 extras=$4

((EUID != 0))
mkdir "$HOME"
cd "$HOME"
PATH=$HOME/.local/bin:$PATH

says() {
    local wanted=$1 said
    shift
    said=$(set +x; "$@" 2>&1) || true
    [[ $said == *"$wanted"* ]]
}

# Runs the command that setup wrote into Claude Code's settings, as Claude Code would.
# A skill is suggested once in a session, so a retry needs another: the third argument names it.
hook() {
    local pick='import json, sys; print(json.load(sys.stdin)["hooks"][sys.argv[1]][0]["hooks"][0]["command"])'
    printf '{"session_id": "%s", "cwd": "%s", %s}' "${3:-first}" "$HOME/shop" "$2" |
        env -i /bin/sh -c "$("$python" -c "$pick" "$1" <.claude/settings.json)"
}

# A hook gives up on a busy machine, and a new index takes a moment.
soon() {
    for _ in {1..30}; do
        if "$@"; then return; fi
        sleep 1
    done
    false
}

[[ $extras == none ]] && requirement="skillmem @ $url" || requirement="skillmem[$extras] @ $url"
case $installer in
pipx) pipx install --backend pip --python "$python" "$requirement" ;;
uv) uv tool install --compile-bytecode --python "$python" "$requirement" ;;
esac

mkdir -p .config/skillmem .claude/skills/{pdf-forms,go-tests} shop bin
printf '[memory]\nworking_memory_max = 1\n[observe]\nprocesses = false\n[tokens]\nenabled = %s\n' \
    "$([[ $extras == *tokens* ]] && echo true || echo false)" >.config/skillmem/config.toml
printf -- '---\nname: pdf-forms\ndescription: Fill in the fields of PDF forms.\n---\nList the PDF form fields.\n' \
    >.claude/skills/pdf-forms/SKILL.md
printf -- '---\nname: go-tests\ndescription: Write table-driven Go tests.\n---\nUse t.Run.\n' \
    >.claude/skills/go-tests/SKILL.md
echo '{"theme": "dark"}' | tee settings.before >.claude/settings.json
echo 'module shop' >shop/go.mod

# The unit is read from the installed package; a stand-in says that systemd is there.
printf '#!/bin/sh\n' >bin/systemctl
cp bin/systemctl bin/launchctl
chmod +x bin/*
PATH=$HOME/bin:$PATH says "at each login" skillmemctl setup --dry-run

trap 'skillmemctl stop' EXIT
skillmemctl setup --yes --no-service
use_is_counted() {
    hook PostToolUse '"tool_name": "Skill", "tool_input": {"skill": "go-tests"}'
    says '"uses": 1' skillmemctl stats --json
}
soon use_is_counted
hook SessionEnd '"reason": "exit"'
skillmemctl focus shop
says '["go-tests"]' skillmemctl working-set --dir shop --json
grep '"skillListingBudgetFraction": 0.0001' .claude/settings.json
only_the_member_is_described() {
    local opening
    opening=$(hook SessionStart '"source": "startup"' "s$RANDOM")
    [[ $opening == *"table-driven Go tests"* && $opening != *"fields of PDF forms"* ]]
}
soon only_the_member_is_described
skillmemctl index --wait
dormant_skill_is_suggested() {
    says pdf-forms hook UserPromptSubmit '"prompt": "fill in the fields of this PDF form"' "s$RANDOM"
}
soon dormant_skill_is_suggested
says __skillmem_report skillmemctl shell-init bash
says version .local/share/skillmem/bin/skillmemctl --version

# Runs the first command that a refusal quotes.
follow_advice() {
    local said
    said=$(set +x; "$@" 2>&1) && return 1
    said=${said#*\`}
    eval "${said%%\`*}"
    skillmemctl stop
    skillmemctl start
}

if [[ $extras != *semantic* ]]; then
    says "[semantic]" skillmemctl index --download
    follow_advice skillmemctl index --download
    skillmemctl index --download
fi
if [[ $extras != *tokens* ]]; then
    sed -i.bak 's/^enabled = false/enabled = true/' .config/skillmem/config.toml
    says "[tokens]" skillmemctl tokens list
    follow_advice skillmemctl tokens list
fi
says '"embedded": 2' skillmemctl index --wait --json
skillmemctl tokens list

skillmemctl uninstall --yes
cmp settings.before .claude/settings.json
skillmemctl demo
