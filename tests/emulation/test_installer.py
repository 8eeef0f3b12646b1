"""The installer's whole life on Bookworm, from a wheel: install, upgrade, a failed upgrade, and removal."""

import io
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from emulation.machine import CHECKOUT, Machine

WHEEL = "/root/ringnavd-1-cp311-none-any.whl"
KEPT = "cat /etc/ringnavd/config.toml /var/lib/ringnavd/{token,recordings/flight/frames.csv,logs/run-000001/stats.csv}"


# Debian has no picamera2, so an empty package of that name stands in for the one in Raspberry Pi's archive.
OFFER_PICAMERA2 = """
mkdir -p /srv/archive /tmp/package/DEBIAN; cd /srv/archive
printf '%s\\n' 'Package: python3-picamera2' 'Version: 1' 'Architecture: all' > /tmp/package/DEBIAN/control
dpkg-deb --build /tmp/package picamera2.deb
(dpkg-deb --field picamera2.deb; echo Filename: picamera2.deb; stat -c 'Size: %s' picamera2.deb) > Packages
echo "SHA256: $(sha256sum picamera2.deb | cut -c -64)" >> Packages
echo 'deb [trusted=yes] file:/srv/archive ./' > /etc/apt/sources.list.d/pi.list
"""


def wheel_of_this_build(replaced):
    """Packed from the modules that are compiled here already. The tests on Trixie and arm64 build real wheels."""
    files = {
        f"{'' if folder == 'ringnavd' else 'ringnavd/'}{path.relative_to(CHECKOUT)}": path.read_bytes()
        for folder in ("ringnavd", "web", "models")
        for path in (CHECKOUT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    needs = project["dependencies"] + [
        f'{need}; extra == "mavlink"' for need in project["optional-dependencies"]["mavlink"]
    ]
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: ringnavd\nVersion: 1\nProvides-Extra: mavlink\n"
        + "".join(f"Requires-Dist: {need}\n" for need in needs),
        "WHEEL": "Wheel-Version: 1.0\n",
        "RECORD": "",
        "entry_points.txt": f"[console_scripts]\nringnavd = {project['scripts']['ringnavd']}\n",
    }
    files |= {f"ringnavd-1.dist-info/{name}": text for name, text in about.items()} | replaced
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return packed.getvalue()


def listening(pi):
    return tomllib.loads(pi.run("cat /var/lib/ringnavd/listening.toml"))["host"]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="Bookworm needs modules compiled for Python 3.11")
def test_install_upgrade_and_uninstall():
    with Machine("bookworm") as pi:

        def install(replaced, check=True, options=""):
            pi.write(WHEEL, wheel_of_this_build(replaced))
            return pi.install(f"--wheel {WHEEL} {options}", check)

        pi.run(OFFER_PICAMERA2)
        printed = install({})
        assert "cflib needs numpy 2" in printed
        assert 'open only to this computer. To reach it from a phone or a laptop, set host = "::"' in printed
        assert listening(pi) == "127.0.0.1"
        assert "install ok installed" in pi.run("dpkg --status python3-picamera2")
        python = "/opt/ringnavd/current/bin/python"
        assert pi.run(f"{python} -c 'import pymavlink, serial, numpy; print(numpy.__version__)'").strip() == "1.24.2"
        assert "No module named 'cflib'" in pi.run(f"{python} -c 'import cflib'", check=False)
        assert pi.run("command -v gcc", check=False) == ""
        assert pi.wait_for()["estimate"]["state"] == "no-camera"

        pi.run("sed -i s/picamera/sim/ /etc/ringnavd/config.toml; systemctl stop ringnavd")
        pi.write("/var/lib/ringnavd/token", "t" * 32)
        pi.write("/var/lib/ringnavd/recordings/flight/frames.csv", "t,file\n")
        kept = pi.run(KEPT)

        pi.run("chown root: /etc/ringnavd{,/config.toml}; chmod o+rX /etc/ringnavd{,/config.toml}")  # as 0.2.0 left it
        assert "--network changed nothing" in install({"ringnavd/version.py": 'VERSION = "99.0"'}, options="--network")
        assert listening(pi) == "127.0.0.1"
        assert "denied" in pi.run("setpriv --reuid nobody cat /etc/ringnavd/config.toml", check=False)
        assert pi.wait_for(lambda status: status["estimate"]["state"] == "tracking")["version"] == "99.0"
        assert pi.run(KEPT) == kept

        refusal = install({"ringnavd/daemon/service.py": "raise SystemExit('a bad release')"}, check=False)
        assert "a bad release" in refusal
        assert "the version that was here stays" in refusal
        assert pi.wait_for()["version"] == "99.0"
        assert len(pi.run("ls -d /opt/ringnavd/release-*").split()) == 1

        pi.install("--uninstall")
        assert pi.run("pgrep --uid ringnavd", check=False) == ""
        assert pi.run(KEPT) == kept
        left = "find /etc /opt /usr/local /var/lib /var/tmp -name '*ringnavd*'"
        assert sorted(pi.run(left).split()) == ["/etc/ringnavd", "/var/lib/ringnavd"]

        pi.install("--uninstall --purge")
        assert pi.run(left) == ""
        assert "no such user" in pi.run("id ringnavd", check=False)


def test_a_wrong_option_or_system_is_refused_before_anything_is_done():
    with Machine("bookworm") as pi:
        assert "goes with --uninstall" in pi.install("--purge", check=False)
        assert "gone.whl is not one" in pi.install("--wheel gone.whl", check=False)
        assert "unknown option" in pi.install("--upgrade", check=False)
        as_nobody = "setpriv --reuid nobody bash -s < /checkout/scripts/install.sh"
        assert "with sudo" in pi.run(as_nobody, check=False)
        pi.run("sed -i s/bookworm/bullseye/ /usr/lib/os-release")
        assert "this system is bullseye" in pi.install(check=False)
        assert pi.run("ls /opt") == ""


@pytest.mark.parametrize(("answer", "host"), [("y", "::"), ("", "127.0.0.1")])
def test_on_a_terminal_it_asks_before_it_opens_the_network(answer, host):
    """The installer's own functions, up to the point where it would start on the packages."""
    functions = (CHECKOUT / "scripts/install.sh").read_text().partition("\nwheel='' ")[0]
    steps = "checkout=/checkout scratch=/tmp network=false notes=(); ask_about_network; write_config"
    with Machine("bookworm") as pi:
        pi.write("/root/ask.sh", f"{functions}\n{steps}")
        assert "plain HTTP" in pi.run("script -qec 'bash /root/ask.sh' /dev/null", stdin=f"{answer}\n".encode())
        assert tomllib.loads(pi.run("cat /etc/ringnavd/config.toml"))["server"]["host"] == host


def test_the_scripts_pass_shellcheck():
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not installed")
    scripts = [CHECKOUT / f"scripts/{name}.sh" for name in ("install", "build-pi-wheel", "fetch-arm64", "build-wheel")]
    subprocess.run(["shellcheck", *scripts], check=True)
