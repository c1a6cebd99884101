apiVersion: v2
name: weft
description: Weft's core arbiter and device plugin, which give pods cores that follow their load
type: application
# Both are Weft's version, which a test checks.
version: 0.2.0
appVersion: 0.2.0
# The first release in which a container can set its AppArmor profile by a field.
kubeVersion: ">=1.30.0-0"
