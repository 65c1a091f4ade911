#!/usr/bin/env bash
# Installs the committed HEAD as users do, outside the checkout, and tries setup and the loop.
# Run by hand: it needs micromamba and a package index, and downloads the embedding model.
# Each case has a scratch home. Started by root, the cases run as the user "nobody".
set -euo pipefail

# Every Python, source and set of extras. pipx and uv take turns, so each meets all of them.
CASES=()
installers=(pipx uv)
for version in 3.11 3.13; do
    for source in wheel git; do
        for extras in none semantic tokens semantic,tokens; do
            number=${#CASES[@]}
            installer=${installers[(number + number / 4 + number / 8) % 2]}
            CASES+=("$version $installer $source $extras")
        done
    done
done

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d "${TMPDIR:-/tmp}/skillmem-installs.XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"

for version in 3.11 3.13; do
    echo "Fetching Python $version"
    micromamba create --quiet --yes --always-copy --prefix "$work/$version" \
        --override-channels --channel conda-forge "python=$version" pip >/dev/null
done
"$work/3.11/bin/python" -m venv tools
tools/bin/pip install --quiet pipx uv

mkdir user
git clone --quiet --no-hardlinks "$checkout" user/source
tools/bin/pip wheel --quiet --no-deps --wheel-dir dist ./user/source
wheel=$(echo "$work"/dist/*.whl)
cp "$checkout/tests/packaging/try_install.sh" .

as_user=()
if ((EUID == 0)); then
    chown -R nobody user
    as_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

# Only what says how to reach an index or the model hub is passed on.
passed=()
for name in $(compgen -e); do
    case $name in
    PIP_* | UV_* | HF_ENDPOINT | HF_HUB_* | SSL_CERT_* | *_CA_BUNDLE | *_PROXY | *_proxy)
        passed+=("$name=${!name}")
        ;;
    esac
done

failures=0
for case in "${CASES[@]}"; do
    read -r version installer source extras <<<"$case"
    [[ $source == wheel ]] && url="file://$wheel" || url="git+file://$work/user/source"
    if "${as_user[@]}" env -i "${passed[@]}" LANG=C.UTF-8 PATH="$work/tools/bin:/usr/bin:/bin" \
        HOME="$work/user/home" PIP_CACHE_DIR="$work/user/pip" UV_CACHE_DIR="$work/user/uv" \
        bash try_install.sh "$work/$version/bin/python" "$installer" "$url" "$extras" >log 2>&1
    then
        echo "ok      $case"
    else
        echo "FAILED  $case"
        tail -n 30 log
        failures=$((failures + 1))
    fi
    rm -rf user/home
done
((failures == 0))
