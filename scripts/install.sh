#!/bin/bash
# Installs, upgrades or removes the ringnavd service on 64-bit Raspberry Pi OS, Bookworm or Trixie.
set -euo pipefail
umask 022

checkout=$(realpath "$(dirname "$0")/..")
prefix=/opt/ringnavd
config_dir=/etc/ringnavd
config=$config_dir/config.toml
data_dir=/var/lib/ringnavd
unit=/etc/systemd/system/ringnavd.service
udev_rule=/etc/udev/rules.d/99-ringnavd.rules
command=/usr/local/bin/ringnavd

usage() {
    cat << END
usage: sudo $0 [--wheel FILE] [--network]
       sudo $0 --uninstall [--purge]

Installs the service and starts it. Run it again to upgrade: the config, token, logs and recordings are kept.

  --wheel FILE  install this wheel, from scripts/build-pi-wheel.sh, and compile nothing here
  --network     serve the dashboard on every network, over plain HTTP, and do not ask. An existing config is kept
  --uninstall   remove the program and the service, but keep $config_dir and $data_dir
  --purge       with --uninstall: delete those too
END
}

say() { printf '\n==> %s\n' "$*"; }
fail() { echo "install.sh: $*" >&2; exit 1; }
systemd_runs() { [ -d /run/systemd/system ]; }  # not so in the chroot of an image that is being prepared

check_system() {
    local suite
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    [[ $suite = bookworm || $suite = trixie ]] ||
        fail "this needs Raspberry Pi OS or Debian, Bookworm or Trixie, and this system is ${suite:-something else}"
    [[ $(dpkg --print-architecture) = *64 ]] ||
        fail "this system is 32-bit, and ONNX Runtime is not. Write the 64-bit Raspberry Pi OS Lite to the card"
}

is_installed() { [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2> /dev/null)" = installed ]; }

install_packages() {
    local wanted=(python3-venv python3-numpy libusb-1.0-0 avahi-daemon ca-certificates) missing=() package
    [ -n "$wheel" ] || wanted+=(gcc libc6-dev python3-dev)
    for package in "${wanted[@]}" python3-picamera2; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    say "Installing system packages"
    apt-get update -qq
    if ! apt-cache show python3-picamera2 > /dev/null 2>&1; then
        unset 'missing[-1]'
        notes+=("This is not Raspberry Pi OS, so there is no picamera2. Choose a source in $config.")
    fi
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 \
        "${missing[@]}" > /dev/null
}

build_wheel() {
    say "Compiling. On a Pi Zero 2 W this takes a while; docs/raspberry-pi.md shows how to do it on a PC"
    # A compiler that collects its garbage early needs less than half the memory.
    PATH=/usr/bin:$PATH "$checkout/scripts/build-wheel.sh" "$scratch" \
        CFLAGS="-DNDEBUG --param ggc-min-expand=20 --param ggc-min-heapsize=16384"
    wheel=$(echo "$scratch"/ringnavd-*.whl)
}

# Each version gets a venv of its own, so that the old one still works if this one cannot be finished.
make_release() {
    release=$(mktemp -d "$prefix/release-XXXXXX")
    chmod 755 "$release"
    /usr/bin/python3 -m venv --system-site-packages "$release"
    [ -n "$wheel" ] || build_wheel

    # picamera2's compiled parts work only with the numpy that apt gave them.
    local numpy extras=mavlink
    numpy=$(/usr/bin/python3 -c 'import numpy; print(numpy.__version__)')
    if [[ $numpy = 1.* ]]; then
        notes+=("The Crazyflie link is left out: cflib needs numpy 2, which would break picamera2 on Bookworm. Trixie has it.")
    else
        extras+=,crazyflie
    fi
    say "Installing ringnavd[$extras], keeping the system's numpy $numpy"
    "$release/bin/pip" install --quiet --prefer-binary --no-warn-conflicts --no-compile \
        "${wheel}[$extras]" "numpy==$numpy"
    # The service cannot write bytecode itself. pymavlink's other dialects are huge, and never imported.
    "$release/bin/python" -W ignore -m compileall -qq -x '/dialects/v../(?!common)|/tests/|/pip/' "$release/lib" || true
    "$release/bin/python" -I -c 'from ringnavd import Camera, HeadingEstimator; HeadingEstimator(Camera.from_fov(320, 240, 60))'
    cp "$checkout/systemd/ringnavd.service" "$release/"
}

# Only for a new config: one that exists has made its choice.
ask_about_network() {
    if [ -e $config ]; then
        ! $network || notes+=("$config is kept as it is, so --network changed nothing. Its [server] host decides.")
    elif ! $network && [ -t 0 ]; then
        local answer=''
        echo "The dashboard can be opened to phones and laptops on every network that this computer joins."
        echo "They need a token, but the connection is plain HTTP, which others on that network can read."
        read -r -p "Open it to the network? [y/N] " answer || true
        [[ ${answer,,} != y && ${answer,,} != yes ]] || network=true
    fi
}

write_config() {
    local host=127.0.0.1
    if $network; then
        host=::
    else
        notes+=("The dashboard is open only to this computer. To reach it from a phone or a laptop, set host = \"::\""
            "in $config, then run: sudo systemctl restart ringnavd && sudo ringnavd status --sign-in")
    fi
    sed "s/^host = \"[^\"]*\"/host = \"$host\"/" "$checkout/systemd/config.toml" > "$scratch/config.toml"
    install -D -m 640 "$scratch/config.toml" $config
}

set_up_system() {
    id ringnavd > /dev/null 2>&1 ||
        useradd --system --user-group --home-dir $data_dir --no-create-home --shell /usr/sbin/nologin ringnavd
    [ -e $config ] || write_config
    # It may hold a stream's password. The folder is closed too, for the copies that editors leave there.
    chgrp ringnavd $config_dir $config
    chmod g+rX,o= $config_dir $config
    install -d -m 750 $data_dir
    chown -R --no-dereference ringnavd: $data_dir
    install -D -m 644 "$checkout/systemd/99-ringnavd.rules" $udev_rule
    if [ -S /run/udev/control ]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb
    fi
}

switch_to() {
    sync --file-system "$1"
    ln -sfn "$1" $prefix/next
    mv -T $prefix/next $prefix/current
    install -m 644 "$1/ringnavd.service" $unit
    ln -sfn $prefix/current/bin/ringnavd $command
    systemctl enable --quiet ringnavd
    if systemd_runs; then
        systemctl daemon-reload
        systemctl restart ringnavd
    fi
}

# Runs at every exit from an installation, finished or not.
clean_up() {
    local status=$?
    set +e
    if [ $status -ne 0 ] && [ -n "$previous" ]; then
        echo "install.sh: the upgrade failed, so the version that was here stays" >&2
        switch_to "$previous"
    fi
    local kept folder
    kept=$(readlink $prefix/current)
    for folder in "$prefix"/release-*; do
        [ "$folder" = "$kept" ] || rm -rf "$folder"
    done
    rm -rf "$scratch"
    sync --file-system $prefix $config_dir 2> /dev/null  # the battery may be pulled next
    exit $status
}

install_service() {
    check_system
    mkdir -p $prefix
    notes=() previous=$(readlink $prefix/current || true)
    scratch=$(mktemp -d -p /var/tmp ringnavd-install-XXXXXX)
    export TMPDIR=$scratch  # Trixie's /tmp is in memory, which a Zero cannot spare
    trap clean_up EXIT
    trap 'exit 130' INT TERM HUP

    ask_about_network
    install_packages
    if [ -n "$previous" ] && systemd_runs; then
        systemctl stop ringnavd  # frees its memory for pip and the compiler
    fi
    make_release
    set_up_system

    say "Starting the service"
    if ! switch_to "$release"; then
        journalctl --unit ringnavd --lines 15 --output cat --no-pager >&2
        fail "the service did not start. Its last words are above"
    fi
    previous=

    say "$($command --version) is installed, and starts at every boot"
    if systemd_runs; then
        $command status --sign-in
    fi
    printf '%s\n' "" "${notes[@]}" "Settings: $config. Next, run: sudo ringnavd doctor"
}

uninstall_service() {
    if [ -e $unit ]; then
        ! systemd_runs || systemctl stop ringnavd
        systemctl disable --quiet ringnavd
    fi
    rm -rf $unit $udev_rule $command $prefix
    ! systemd_runs || systemctl daemon-reload
    if $purge; then
        rm -rf $config_dir $data_dir $unit.d
        ! id ringnavd > /dev/null 2>&1 || userdel ringnavd
        echo "ringnavd is removed, with its settings, logs and recordings."
    else
        echo "ringnavd is removed. Its settings are still in $config_dir, and its logs and recordings in $data_dir."
    fi
}

wheel='' network=false uninstall=false purge=false
while [ $# -gt 0 ]; do
    case $1 in
        --wheel)
            [[ ${2:-} = *.whl && -f $2 ]] || fail "--wheel needs the path of a .whl file${2:+, and $2 is not one}"
            wheel=$(realpath "$2")
            shift
            ;;
        --network) network=true ;;
        --uninstall) uninstall=true ;;
        --purge) purge=true ;;
        -h | --help) usage; exit ;;
        *) usage >&2; fail "unknown option: $1" ;;
    esac
    shift
done
$uninstall || ! $purge || fail "--purge goes with --uninstall"
[ "$(id -u)" -eq 0 ] || fail "this needs root. Run it with sudo"

exec 9> /run/ringnavd-install.lock
flock --nonblock 9 || fail "another installation is under way"
if $uninstall; then uninstall_service; else install_service; fi
