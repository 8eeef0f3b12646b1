#!/bin/bash
# A copy of emulation.sh's Debian root with libcamera and picamera2 in it, for tests/sources/test_virtual_camera.py.
set -euo pipefail
cache=/var/cache/ringnavd-ci
root=$cache/trixie-camera
recipe=$(md5sum < "$0")
[ "$(cat $root.ready 2> /dev/null)" != "$recipe" ] || exit 0

echo "Building $root"
rm -rf --one-file-system $root $root.ready
cp -a $cache/trixie $root
chroot $root apt-get update -qq
DEBIAN_FRONTEND=noninteractive unshare --mount chroot $root apt-get install -qq --yes --no-install-recommends \
    python3-libcamera libcamera-ipa python3-{numpy,pil,prctl,piexif,jsonschema,libarchive-c,tqdm,yaml} \
    > /dev/null
# Debian has no picamera2.
pip install --quiet --target $root/opt/picamera2 --no-deps --no-compile --only-binary :all: --python-version 3.13 \
    picamera2==0.3.38 videodev2==0.0.4 simplejpeg==1.9.0 av
pip install --quiet --target $root/opt/picamera2 --no-compile --only-binary :all: --python-version 3.13 pydantic
mkdir -p $root/usr/share/libcamera/pipeline/virtual
cat > $root/usr/share/libcamera/pipeline/virtual/virtual.yaml <<'END'
Virtual0: {model: virtual, test_pattern: bars, supported_formats: [{width: 320, height: 240, frame_rates: [30]}]}
END
echo "$recipe" > $root.ready
