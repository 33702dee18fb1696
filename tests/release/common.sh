# shellcheck shell=bash disable=SC2034 # the caller reads the variables
# What the release checks share. Each builds in a scratch folder, which goes when it ends.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/common.sh
source "$root/scripts/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
build=$scratch/build
