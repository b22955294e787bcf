PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DIST := dist
DEBIAN_MIRROR := https://deb.debian.org

# Lockstep runs no Kustomize plugin. With cgo, Go's package for plugins has the C linker export every symbol of a program.
export GOFLAGS := $(shell go env GOFLAGS) -tags=kustomize_disable_go_plugin_support

.PHONY: help build compile test slow short race conformance lint generate bench dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/lockstep
	CGO_ENABLED=0 go build -o bin/lockstep ./cmd/lockstep

compile: ## Compile every package and its tests into Go's cache, and link nothing
	GOGC=400 go list -export -test ./... >/dev/null

# Most tests wait for a cluster much of the time, and use about a quarter of a core.
test: ## Run the tests, with samples of the longest
	go test -timeout 40m -parallel 5 ./...

slow: ## Run the tests in full: every point of failure, every seed and every format
	LOCKSTEP_TEST_SLOW=1 go test -timeout 90m -parallel 4 ./...

short: ## Run the tests that need no cluster, PostgreSQL or browser
	go test -short ./...

# The tests of lease and worker run a hub, and so cover its leases and its queue of operations.
RACE_PACKAGES := ./release ./lease ./worker ./internal/releases/rollout ./internal/leases/guard ./internal/retry ./internal/hubclient

# A race build compiles every dependency again, which is much quicker without optimisation.
race: ## Run the concurrent packages' short tests under the race detector; needs a C compiler
	CGO_ENABLED=1 GOGC=400 go test -race -short -vet=off -gcflags='all=-N -l -dwarf=false' -gcflags='std=-dwarf=false' $(RACE_PACKAGES)

# Two scenarios at a time are as much as the guest's one emulated processor keeps up with.
conformance: ## Test with a real kubelet and systemd, in a QEMU guest, and a real operator; the first run needs root
	mkdir -p bin/conformance
	LOCKSTEP_TEST_CONFORMANCE=1 go test ./e2e/conformance -v -count 1 -parallel 2 -timeout 120m \
		-artifacts -outputdir '$(CURDIR)/bin/conformance'
	LOCKSTEP_TEST_CONFORMANCE=1 go test ./e2e -run Conformance_CertManager -v -count 1 -parallel 4 -timeout 30m

# A cold run compiles and analyses every dependency, which is quicker with fewer collections. The
# linter's cache is this checkout's own: a shared one gives findings by the paths of other checkouts.
lint: ## Run gofmt, go vet, golangci-lint, shellcheck and tsc
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "Run gofmt -w on: $$unformatted"; exit 1; }
	GOGC=400 go vet ./...
	GOGC=600 GOMEMLIMIT=8GiB GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' golangci-lint run ./...
	shellcheck .ci/run
	tsc --project internal/console

generate: ## Rewrite generated files
	go generate ./...

bench: ## Measure beside Helm, kubectl and etcd, which must be on PATH; CHART adds a real chart
	go run ./bench/all $(if $(CHART),-chart $(CHART))

dist: ## Build archives, an OCI image and checksums in dist/; takes PLATFORMS, VERSION, CA_FILE and DEBIAN_MIRROR
	rm -f '$(DIST)'/lockstep-*.tar.gz '$(DIST)'/lockstep-*.zip '$(DIST)'/lockstep-*.oci.tar
	go run ./tools/dist -out '$(DIST)' -version '$(VERSION)' -ca-file '$(CA_FILE)' -mirror '$(DEBIAN_MIRROR)' $(PLATFORMS)
