#!/bin/sh
# Adds the app in this folder to your menu, and offers it for runs and models.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$data/applications" "$data/mime/packages" "$data/edgeviewer"
# A link keeps the folder's name, whatever is in it, out of the entry's command line.
ln -sfn "$here" "$data/edgeviewer/app"

cat >"$data/applications/edgeviewer.desktop" <<END
[Desktop Entry]
Type=Application
Name=edgeviewer
Comment=Run, inspect and benchmark vision models
Exec="$data/edgeviewer/app/edgeviewer" %F
Icon=$data/edgeviewer/app/_internal/edgeviewer/resources/icon.png
Categories=Development;
MimeType=application/x-edgeviewer-run;application/x-onnx;application/x-tflite;
END
cat >"$data/mime/packages/edgeviewer.xml" <<END
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-edgeviewer-run"><comment>edgeviewer run</comment><glob pattern="*.evrun"/></mime-type>
  <mime-type type="application/x-onnx"><comment>ONNX model</comment><glob pattern="*.onnx"/></mime-type>
  <mime-type type="application/x-tflite"><comment>LiteRT model</comment><glob pattern="*.tflite"/></mime-type>
</mime-info>
END
if command -v update-mime-database >/dev/null; then update-mime-database "$data/mime"; fi
if command -v update-desktop-database >/dev/null; then update-desktop-database "$data/applications"; fi
