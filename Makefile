# Both environments live outside the checkout, so deleting the clone breaks nothing.
PYTHON ?= python3
VENV ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/skillmem-venv
DEV_VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/skillmem-dev-venv
EXTRAS ?= semantic
# A newer release with no wheel would need a compiler, as cryptography's do on an Intel Mac.
PIP = -m pip install --prefer-binary --disable-pip-version-check

.PHONY: run test bench dev python

## Install skillmem and set it up. ARGS go to `skillmemctl setup`.
run: python
	@echo "Installing skillmem into $(VENV)"
	@test -x "$(VENV)/bin/pip" || $(PYTHON) -m venv "$(VENV)"
	@# A short line for each of pip's steps. Its errors go to standard error, whole.
	@{ "$(VENV)/bin/python" $(PIP) ".[$(EXTRAS)]" || echo pip-failed; } | \
	while read -r step name rest; do case "$$step $$name" in \
		"Collecting "*) echo "  fetching $${name%%[!A-Za-z0-9_.-]*}" ;; \
		"Installing collected") echo "  unpacking" ;; \
		"pip-failed ") exit 1 ;; \
	esac; done
	@mkdir -p "$(HOME)/.local/bin"
	@for program in skillmemctl skillmemd; do \
		link="$(HOME)/.local/bin/$$program"; \
		test -e "$$link" || ln -sf "$(VENV)/bin/$$program" "$$link"; \
	done
	@command -v skillmemctl >/dev/null || echo 'To type `skillmemctl`, add ~/.local/bin to your PATH.'
	@"$(VENV)/bin/skillmemctl" setup --demo-if-no-agent $(ARGS)

## Lint, type-check and test. ARGS go to pytest.
test: dev
	"$(DEV_VENV)/bin/ruff" check .
	"$(DEV_VENV)/bin/ruff" format --check .
	"$(DEV_VENV)/bin/mypy"
	"$(DEV_VENV)/bin/lint-imports"
	"$(DEV_VENV)/bin/pytest" -q -n auto -m "not real_agent" $(ARGS)
	@# One at a time: a real hook gives up after 500 ms, which a crowded machine can exceed.
	"$(DEV_VENV)/bin/pytest" -q -m real_agent $(ARGS)

## Print every benchmark. ARGS name the areas to run.
bench: dev
	"$(DEV_VENV)/bin/python" -m tests.benchmarks $(ARGS)

dev: python
	@test -x "$(DEV_VENV)/bin/pip" || $(PYTHON) -m venv "$(DEV_VENV)"
	@"$(DEV_VENV)/bin/python" $(PIP) --quiet --editable ".[dev,semantic,tokens]"

python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"skillmem needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
