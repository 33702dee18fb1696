# shellcheck shell=bash disable=SC2034,SC2154 # the caller sets root, and reads the variables
# What the scripts share. Source it with $root naming the top source folder.

build=$root/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/collshim-dev
venv=$cache/venv

# Debian's and Ubuntu's names.
build_packages=(gcc g++ libc6-dev make autoconf automake libtool pkg-config
    libopenmpi-dev openmpi-bin libhwloc-dev)
optional_packages=(libgloo-dev)
test_packages=(libcriterion-dev python3 python3-dev python3-venv git procps iproute2 nftables
    util-linux mount hostname slurm-wlm munge mpich libmpich-dev gfortran jq)
check_packages=(clang-format clang-tidy shellcheck abigail-tools cmake)

say() {
    printf '\n==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@")
    ((EUID == 0)) || command=(sudo "${command[@]}")
    "${command[@]}" >/dev/null
}

is_optional() {
    [[ " ${optional_packages[*]} " == *" $1 "* ]]
}

# install_packages PACKAGE...: installs those that are missing. An optional one is left out where
# it cannot be had.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu, so these are taken to be installed: $*"
        return
    fi
    local package missing=() available=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing what is missing: ${missing[*]}"
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "this needs root or sudo. Have root run: apt-get install ${missing[*]}"
    apt_get update || say "The package lists could not be updated; trying with the old ones"
    for package in "${missing[@]}"; do
        if is_optional "$package" && ! apt-cache show "$package" &>/dev/null; then
            say "This system does not offer $package; going on without it"
        else
            available+=("$package")
        fi
    done
    apt_get install -y --no-install-recommends "${available[@]}" ||
        die "could not install: ${available[*]}"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# configure_project [OPTION...]: configures $build. What was built with other options is removed.
configure_project() {
    say "Configuring in $build"
    [ ! -f "$root/config.status" ] ||
        die "the source folder holds a build of its own. Run 'make distclean' there first."
    quietly autoreconf --install "$root"
    mkdir -p "$build"
    if [ -f "$build/Makefile" ] && [ "$("$build/config.status" --config)" != "$*" ]; then
        quietly make -C "$build" clean
    fi
    quietly env -C "$build" "$(realpath --relative-to="$build" "$root")/configure" "$@"
}

# build_project [OPTION...]: configures and builds in $build.
build_project() {
    configure_project "$@"
    say "Building"
    make -C "$build" -s -j "$(nproc)" V=0 LIBTOOLFLAGS=--silent >/dev/null
}

# Lets mpirun start a job on this machine, with the binding and waiting that are MPI's defaults.
prepare_mpirun() {
    srcdir=$root
    # shellcheck source=tests/support/environment.sh
    source "$root/tests/support/environment.sh"
    if (($(nproc) > 1)); then
        unset OMPI_MCA_mpi_yield_when_idle OMPI_MCA_hwloc_base_binding_policy \
            PRTE_MCA_hwloc_default_binding_policy
    fi
}

# Makes $venv if it is missing or broken, and activates it. Clones share it, one at a time.
enter_venv() {
    mkdir -p "$cache"
    exec {venv_lock}>"$venv.lock"
    flock --nonblock "$venv_lock" || { say "Waiting for $venv, which is in use" && flock "$venv_lock"; }
    if ! "$venv/bin/python" -m pip --version &>/dev/null; then
        say "Making a Python environment in $venv (with PyPI's torch it takes several GB)"
        python3 -m venv --clear "$venv"
    fi
    export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
}

# install_mpi NAME REQUIREMENT: puts an MPI from PyPI in $venv/NAME, where its mpiexec hides no other.
install_mpi() {
    [ -x "$venv/$1/bin/mpicc" ] ||
        python -m pip install --quiet --no-warn-script-location --prefix "$venv/$1" "$2"
}
