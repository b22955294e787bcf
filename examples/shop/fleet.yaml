# The demo's fleet. To repeat the demo from this folder, on clusters that stay:
#
#   lockstep sandbox up --clusters east,west,north
#   eval "$(lockstep sandbox env)"
#   lockstep apply shop ./v1 -n shop --fleet fleet.yaml --create-namespace
#   lockstep apply shop ./v2 -n shop --fleet fleet.yaml
#   lockstep apply search-key ./search-key -n shop --context east --context west
#   lockstep apply shop ./v3 -n shop --fleet fleet.yaml --grace 3s
#
# To have time to kill a rollout, lengthen the soak.
home: east
clusters:
  - {context: east, labels: {tier: canary}}
  - {context: west, labels: {tier: prod}}
  - {context: north, labels: {tier: prod}}
waves:
  - {name: canary, selector: tier=canary, soak: 2s}
  - {name: prod, selector: tier=prod}
