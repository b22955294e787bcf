package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AgentOrganization declares seats for agents, and what each may do. The operator's compiler
// checks it, and not the API server, so that every fault is reported at once.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=aorg
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Home",type=string,JSONPath=`.status.home`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AgentOrganization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AgentOrganizationSpec `json:"spec"`
	// The default tells whoever applies it that no operator has seen it yet.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AgentOrganizationStatus `json:"status,omitzero"`
}

// AgentOrganizationList is a page of AgentOrganizations.
//
// +kubebuilder:object:root=true
type AgentOrganizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AgentOrganization `json:"items"`
}

// AgentOrganizationSpec is the manifest. Its parts refer to each other by name.
type AgentOrganizationSpec struct {
	// Instructions are for every seat. Each is configmap:NAME/KEY#sha256:DIGEST, or
	// https://...#sha256:DIGEST.
	Instructions []string `json:"instructions,omitempty"`

	Teams         []AgentTeam    `json:"teams,omitempty"`
	SeatTemplates []SeatTemplate `json:"seatTemplates,omitempty"`
	Seats         []Seat         `json:"seats,omitempty"`

	// A profile that is named default serves the seats that name none.
	HarnessProfiles   []HarnessProfile   `json:"harnessProfiles,omitempty"`
	ExecutionProfiles []ExecutionProfile `json:"executionProfiles,omitempty"`
	SandboxProfiles   []SandboxProfile   `json:"sandboxProfiles,omitempty"`

	Connections []SeatConnection `json:"connections,omitempty"`
	Grants      []SeatGrant      `json:"grants,omitempty"`
	Routes      []MessageRoute   `json:"routes,omitempty"`
	// +optional
	Retention SeatRetention `json:"retention,omitzero"`
}

// AgentTeam is a group of seats, with a memory of its own.
type AgentTeam struct {
	Name string `json:"name"`
	// Parent is a team that its members belong to as well.
	Parent       string   `json:"parent,omitempty"`
	Instructions []string `json:"instructions,omitempty"`
}

// SeatTemplate is a role that several seats share.
type SeatTemplate struct {
	Name string `json:"name"`
	// Extends is a template that this one builds on.
	Extends      string `json:"extends,omitempty"`
	SeatSettings `json:",inline"`
}

// Seat is a role that outlives any pod or model.
type Seat struct {
	Name         string   `json:"name"`
	Template     string   `json:"template,omitempty"`
	Teams        []string `json:"teams,omitempty"`
	SeatSettings `json:",inline"`

	// Retired ends the seat, and keeps its memory.
	Retired bool `json:"retired,omitempty"`
	// HandOverTo gets the messages that wait for it then.
	HandOverTo string `json:"handOverTo,omitempty"`
	// Adopts names retired seats whose private memory becomes this one's.
	Adopts []string `json:"adopts,omitempty"`
}

// SeatSettings add their lists to a template's, and override the rest.
type SeatSettings struct {
	Instructions []string `json:"instructions,omitempty"`
	// Harness, Execution and Sandbox name profiles.
	Harness   string `json:"harness,omitempty"`
	Execution string `json:"execution,omitempty"`
	Sandbox   string `json:"sandbox,omitempty"`
	// Events on units become messages.
	Events    []SeatEvent    `json:"events,omitempty"`
	Schedules []SeatSchedule `json:"schedules,omitempty"`
	// +optional
	Limits SeatLimits `json:"limits,omitzero"`
}

// SeatEvent subscribes to a type of event in a space or a cluster that the seat may read. Each may end in *.
type SeatEvent struct {
	Type string `json:"type"`
	// Space is for the events of units.
	Space string `json:"space,omitempty"`
	// Cluster is for the events of releases and stacks.
	Cluster string `json:"cluster,omitempty"`
}

// SeatSchedule sends a message at set times.
type SeatSchedule struct {
	Name string `json:"name"`
	// Cron has five fields, or is such as @daily. It is in UTC unless it starts with CRON_TZ=.
	Cron    string `json:"cron"`
	Message string `json:"message"`
}

// SeatLimits each have a default.
type SeatLimits struct {
	TurnsPerHour     int32 `json:"turnsPerHour,omitempty"`
	ToolCallsPerTurn int32 `json:"toolCallsPerTurn,omitempty"`
	// CentsPerDay is of the spend that the harness reports.
	CentsPerDay int64 `json:"centsPerDay,omitempty"`
	// Hops is the longest chain of messages between seats that it may add to.
	Hops        int32 `json:"hops,omitempty"`
	TurnSeconds int32 `json:"turnSeconds,omitempty"`
}

// SeatConnection is a way in or a way out.
type SeatConnection struct {
	Name string `json:"name"`
	// SecretRef has a webhook's signing secret, or the credential that the hub adds to a request.
	// The Secret's annotation lockstep.dev/send-to must list webhooks:ORGANIZATION, or the server.
	SecretRef  *SecretKey            `json:"secretRef,omitempty"`
	Webhook    *WebhookConnection    `json:"webhook,omitempty"`
	HTTP       *HTTPConnection       `json:"http,omitempty"`
	Repository *RepositoryConnection `json:"repository,omitempty"`
}

// SecretKey is a value in a Secret of the organization's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// WebhookConnection takes signed deliveries.
type WebhookConnection struct {
	// DeliverTo names the seats that get each.
	DeliverTo []string `json:"deliverTo"`
}

// HTTPConnection is a server that seats call through the hub.
type HTTPConnection struct {
	BaseURL string `json:"baseURL"`
	// Methods are by default GET alone.
	Methods []string `json:"methods,omitempty"`
	// Header carries the credential as it is. The default is a bearer token in Authorization.
	Header string `json:"header,omitempty"`
	// VerifyPath must answer a GET with 2xx.
	VerifyPath string `json:"verifyPath,omitempty"`
}

// RepositoryConnection is where the hub opens seats' pull requests for some followed stacks.
type RepositoryConnection struct {
	// URL is the repository's, such as https://github.com/acme/platform.
	URL string `json:"url"`
	// Stacks names those that follow it.
	Stacks []string `json:"stacks"`
	// Paths are the files and folders that seats may read and edit. A dot stands for all.
	Paths []string `json:"paths"`
	// Forge is github, gitlab or gitea. By default the server is asked.
	Forge string `json:"forge,omitempty"`
	// ForgeURL is the forge's address, if that cannot be told from the URL.
	ForgeURL string `json:"forgeURL,omitempty"`
	// GitHubAppID is that of an app to act as. The secret is then its private key, and otherwise a token.
	GitHubAppID string `json:"githubAppID,omitempty"`
}

// SeatGrant gives rights.
type SeatGrant struct {
	// To is seat:NAME or team:NAME.
	To      string   `json:"to"`
	Actions []string `json:"actions"`
	// Resource is team:NAME, connection:NAME, stack:NAME, space:NAME or cluster:NAME. The last two may end in *.
	Resource string `json:"resource"`
}

// MessageRoute lets one party write to another. Each is seat:NAME or team:NAME.
type MessageRoute struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// SeatRetention says for how many days the hub keeps what has ended.
type SeatRetention struct {
	// MessageDays is by default 30.
	MessageDays int32 `json:"messageDays,omitempty"`
	// RetiredMemoryDays is by default 365.
	RetiredMemoryDays int32 `json:"retiredMemoryDays,omitempty"`
}

// AgentOrganizationStatus is this cluster's.
type AgentOrganizationStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Digest is that of the last manifest that was good, and Home the cluster whose the hub has.
	Digest string `json:"digest,omitempty"`
	Home   string `json:"home,omitempty"`
	// PlatformURL is where the seats' pods reach the hub.
	PlatformURL string `json:"platformURL,omitempty"`
	// RevertedGeneration is the last that came from the revert of a release. It gives no right back.
	RevertedGeneration int64 `json:"revertedGeneration,omitempty"`
	// Conditions are Compiled, InstructionsResolved, Synced, ConnectionsVerified and Ready, and
	// Stalled while only an edit can help.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
