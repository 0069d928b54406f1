<?xml version="1.0" encoding="utf-8"?>
<resources>
  <string name="app_name">edgekit</string>
  <string name="choose">Tap a bundle to measure it.</string>
  <string name="no_bundles">No bundles yet. On your computer, run: edgekit deploy BUNDLE --app</string>
  <string name="running">Measuring %1$s. Leave this screen open.</string>
  <string name="finished">%1$s: median times in ms</string>
  <string name="failed">Cannot measure %1$s: %2$s</string>
</resources>
