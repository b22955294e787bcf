---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentorganizations.lockstep.dev
spec:
  group: lockstep.dev
  names:
    kind: AgentOrganization
    listKind: AgentOrganizationList
    plural: agentorganizations
    shortNames:
    - aorg
    singular: agentorganization
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.home
      name: Home
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AgentOrganization declares seats for agents, and what each may do. The operator's compiler
          checks it, and not the API server, so that every fault is reported at once.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AgentOrganizationSpec is the manifest. Its parts refer to
              each other by name.
            properties:
              connections:
                items:
                  description: SeatConnection is a way in or a way out.
                  properties:
                    http:
                      description: HTTPConnection is a server that seats call through
                        the hub.
                      properties:
                        baseURL:
                          type: string
                        header:
                          description: Header carries the credential as it is. The
                            default is a bearer token in Authorization.
                          type: string
                        methods:
                          description: Methods are by default GET alone.
                          items:
                            type: string
                          type: array
                        verifyPath:
                          description: VerifyPath must answer a GET with 2xx.
                          type: string
                      required:
                      - baseURL
                      type: object
                    name:
                      type: string
                    repository:
                      description: RepositoryConnection is where the hub opens seats'
                        pull requests for some followed stacks.
                      properties:
                        forge:
                          description: Forge is github, gitlab or gitea. By default
                            the server is asked.
                          type: string
                        forgeURL:
                          description: ForgeURL is the forge's address, if that cannot
                            be told from the URL.
                          type: string
                        githubAppID:
                          description: GitHubAppID is that of an app to act as. The
                            secret is then its private key, and otherwise a token.
                          type: string
                        paths:
                          description: Paths are the files and folders that seats
                            may read and edit. A dot stands for all.
                          items:
                            type: string
                          type: array
                        stacks:
                          description: Stacks names those that follow it.
                          items:
                            type: string
                          type: array
                        url:
                          description: URL is the repository's, such as https://github.com/acme/platform.
                          type: string
                      required:
                      - paths
                      - stacks
                      - url
                      type: object
                    secretRef:
                      description: |-
                        SecretRef has a webhook's signing secret, or the credential that the hub adds to a request.
                        The Secret's annotation lockstep.dev/send-to must list webhooks:ORGANIZATION, or the server.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    webhook:
                      description: WebhookConnection takes signed deliveries.
                      properties:
                        deliverTo:
                          description: DeliverTo names the seats that get each.
                          items:
                            type: string
                          type: array
                      required:
                      - deliverTo
                      type: object
                  required:
                  - name
                  type: object
                type: array
              executionProfiles:
                items:
                  description: ExecutionProfile says where a seat runs, and for how
                    long.
                  properties:
                    cpu:
                      description: CPU is requested, by default 100m. Memory is also
                        the limit, by default 512Mi.
                      type: string
                    idleSeconds:
                      description: IdleSeconds is how long it stays up after its last
                        turn. The default is 300.
                      format: int32
                      type: integer
                    leaseSeconds:
                      description: LeaseSeconds is how long a pod that has died holds
                        the next up. The default is 15.
                      format: int32
                      type: integer
                    memory:
                      type: string
                    name:
                      type: string
                    nodeSelector:
                      additionalProperties:
                        type: string
                      type: object
                    podAnnotations:
                      additionalProperties:
                        type: string
                      type: object
                    storage:
                      description: Storage and StorageClassName are those of a new
                        workspace, by default 1Gi.
                      type: string
                    storageClassName:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              grants:
                items:
                  description: SeatGrant gives rights.
                  properties:
                    actions:
                      items:
                        type: string
                      type: array
                    resource:
                      description: Resource is team:NAME, connection:NAME, stack:NAME,
                        space:NAME or cluster:NAME. The last two may end in *.
                      type: string
                    to:
                      description: To is seat:NAME or team:NAME.
                      type: string
                  required:
                  - actions
                  - resource
                  - to
                  type: object
                type: array
              harnessProfiles:
                description: A profile that is named default serves the seats that
                  name none.
                items:
                  description: HarnessProfile is the program that takes a seat's turns.
                  properties:
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        description: HarnessEnv is a variable, such as the key to
                          a model, which the seat can see.
                        properties:
                          name:
                            type: string
                          secretRef:
                            description: SecretKey is a value in a Secret of the organization's
                              namespace.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          value:
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    image:
                      description: Image must have lockstep and the harness on its
                        PATH.
                      type: string
                    name:
                      type: string
                    probe:
                      description: Probe must succeed for the seat to be Ready. It
                        should not call a model.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                type: array
              instructions:
                description: |-
                  Instructions are for every seat. Each is configmap:NAME/KEY#sha256:DIGEST, or
                  https://...#sha256:DIGEST.
                items:
                  type: string
                type: array
              retention:
                description: SeatRetention says for how many days the hub keeps what
                  has ended.
                properties:
                  messageDays:
                    description: MessageDays is by default 30.
                    format: int32
                    type: integer
                  retiredMemoryDays:
                    description: RetiredMemoryDays is by default 365.
                    format: int32
                    type: integer
                type: object
              routes:
                items:
                  description: MessageRoute lets one party write to another. Each
                    is seat:NAME or team:NAME.
                  properties:
                    from:
                      type: string
                    to:
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
              sandboxProfiles:
                items:
                  description: SandboxProfile says what a seat's pod can reach, beside
                    DNS and the hub.
                  properties:
                    egress:
                      items:
                        description: SeatEgress is a range of addresses, and a TCP
                          port.
                        properties:
                          cidr:
                            type: string
                          except:
                            items:
                              type: string
                            type: array
                          port:
                            format: int32
                            type: integer
                        required:
                        - cidr
                        - port
                        type: object
                      type: array
                    name:
                      type: string
                    runtimeClassName:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              seatTemplates:
                items:
                  description: SeatTemplate is a role that several seats share.
                  properties:
                    events:
                      description: Events on units become messages.
                      items:
                        description: SeatEvent subscribes to a type of event in a
                          space or a cluster that the seat may read. Each may end
                          in *.
                        properties:
                          cluster:
                            description: Cluster is for the events of releases and
                              stacks.
                            type: string
                          space:
                            description: Space is for the events of units.
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                    execution:
                      type: string
                    extends:
                      description: Extends is a template that this one builds on.
                      type: string
                    harness:
                      description: Harness, Execution and Sandbox name profiles.
                      type: string
                    instructions:
                      items:
                        type: string
                      type: array
                    limits:
                      description: SeatLimits each have a default.
                      properties:
                        centsPerDay:
                          description: CentsPerDay is of the spend that the harness
                            reports.
                          format: int64
                          type: integer
                        hops:
                          description: Hops is the longest chain of messages between
                            seats that it may add to.
                          format: int32
                          type: integer
                        toolCallsPerTurn:
                          format: int32
                          type: integer
                        turnSeconds:
                          format: int32
                          type: integer
                        turnsPerHour:
                          format: int32
                          type: integer
                      type: object
                    name:
                      type: string
                    sandbox:
                      type: string
                    schedules:
                      items:
                        description: SeatSchedule sends a message at set times.
                        properties:
                          cron:
                            description: Cron has five fields, or is such as @daily.
                              It is in UTC unless it starts with CRON_TZ=.
                            type: string
                          message:
                            type: string
                          name:
                            type: string
                        required:
                        - cron
                        - message
                        - name
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
              seats:
                items:
                  description: Seat is a role that outlives any pod or model.
                  properties:
                    adopts:
                      description: Adopts names retired seats whose private memory
                        becomes this one's.
                      items:
                        type: string
                      type: array
                    events:
                      description: Events on units become messages.
                      items:
                        description: SeatEvent subscribes to a type of event in a
                          space or a cluster that the seat may read. Each may end
                          in *.
                        properties:
                          cluster:
                            description: Cluster is for the events of releases and
                              stacks.
                            type: string
                          space:
                            description: Space is for the events of units.
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                    execution:
                      type: string
                    handOverTo:
                      description: HandOverTo gets the messages that wait for it then.
                      type: string
                    harness:
                      description: Harness, Execution and Sandbox name profiles.
                      type: string
                    instructions:
                      items:
                        type: string
                      type: array
                    limits:
                      description: SeatLimits each have a default.
                      properties:
                        centsPerDay:
                          description: CentsPerDay is of the spend that the harness
                            reports.
                          format: int64
                          type: integer
                        hops:
                          description: Hops is the longest chain of messages between
                            seats that it may add to.
                          format: int32
                          type: integer
                        toolCallsPerTurn:
                          format: int32
                          type: integer
                        turnSeconds:
                          format: int32
                          type: integer
                        turnsPerHour:
                          format: int32
                          type: integer
                      type: object
                    name:
                      type: string
                    retired:
                      description: Retired ends the seat, and keeps its memory.
                      type: boolean
                    sandbox:
                      type: string
                    schedules:
                      items:
                        description: SeatSchedule sends a message at set times.
                        properties:
                          cron:
                            description: Cron has five fields, or is such as @daily.
                              It is in UTC unless it starts with CRON_TZ=.
                            type: string
                          message:
                            type: string
                          name:
                            type: string
                        required:
                        - cron
                        - message
                        - name
                        type: object
                      type: array
                    teams:
                      items:
                        type: string
                      type: array
                    template:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              teams:
                items:
                  description: AgentTeam is a group of seats, with a memory of its
                    own.
                  properties:
                    instructions:
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    parent:
                      description: Parent is a team that its members belong to as
                        well.
                      type: string
                  required:
                  - name
                  type: object
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: The default tells whoever applies it that no operator has
              seen it yet.
            properties:
              conditions:
                description: |-
                  Conditions are Compiled, InstructionsResolved, Synced, ConnectionsVerified and Ready, and
                  Stalled while only an edit can help.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              digest:
                description: Digest is that of the last manifest that was good, and
                  Home the cluster whose the hub has.
                type: string
              home:
                type: string
              observedGeneration:
                format: int64
                type: integer
              platformURL:
                description: PlatformURL is where the seats' pods reach the hub.
                type: string
              revertedGeneration:
                description: RevertedGeneration is the last that came from the revert
                  of a release. It gives no right back.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
