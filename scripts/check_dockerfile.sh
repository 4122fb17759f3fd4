#!/bin/bash
# Builds the Dockerfile with no Docker engine and no registry, and has the image's server judge an answer.
#
#   debootstrap --variant=minbase bookworm /tmp/base
#   scripts/check_dockerfile.sh /tmp/base [options of `buildah build`]
#
# It needs root, buildah, iproute2 and about 15 GB. The folder stands for both base images, so nvcc and the GPU are not
# tried. The server runs in a network namespace that has only a loopback address.
set -euo pipefail

base=$(realpath "$1")
shift
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$work/storage.conf
printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/root"\nrunroot = "%s/run"\n' "$work" "$work" >"$work/storage.conf"
trap 'buildah rm --all >/dev/null; umount --quiet "$work/root/overlay" || true; rm -rf "$work"' EXIT

container=$(buildah from scratch)
buildah add --quiet "$container" "$base" /
buildah commit --quiet --rm "$container" localhost/base
buildah build --pull-never --format docker --tag localhost/kettlecorn \
  --build-arg BASE=localhost/base --build-arg BUILDER=localhost/base "$@" "$source"
container=$(buildah from --pull-never localhost/kettlecorn)

entry=$(buildah inspect --format '{{range .Docker.Config.Entrypoint}}{{.}} {{end}}' "$container")
health=$(buildah inspect --format '{{range slice .Docker.Config.Healthcheck.Test 1}}{{.}} {{end}}' "$container")
unshare --net sh -c 'ip link set lo up && exec "$@"' - \
  buildah run --volume "$source/tests/judge/cases/relu:/case:ro" --env "ENTRY=$entry" --env "HEALTH=$health" \
  "$container" -- bash -euc '
    if $ENTRY; then exit 1; fi
    export KETTLECORN_TOKEN=$RANDOM$RANDOM$RANDOM
    $ENTRY &
    server=$!
    until $HEALTH; do kill -0 $server; sleep 1; done
    python -c "
import pathlib, kettlecorn
case = pathlib.Path(\"/case\")
result = kettlecorn.Judge(\"127.0.0.1:8000\").judge(case / \"task.py\", (case / \"accept_plain.py\").read_text())
print(\"\n\", result.verdict.status, result.verdict.sandbox)
assert result.correct, result.feedback"
    kill $server
    wait $server
    ls /data/*.sqlite'
echo "ok: the image refuses to start without a token, is healthy with one, judges, stores, and stops on SIGTERM"
