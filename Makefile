# The test module runs a real control plane: see docs/development.md.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MATRIX ?= 1.25 1.31 1.32 1.34 1.37
PINNED ?= v0.34.2 v0.35.4 v0.36.4
SUITES ?= ./e2e ./soak
FUZZTIME ?= 3m
KARPENTER ?= v1.14.1
KUEUE ?= v0.17.8

.PHONY: build demo test test-unit test-fit test-e2e test-older test-matrix agreement incidents drains preemptions karpenter kueue cluster-autoscaler mutants soak fuzz bench bench-go lint apidiff pinned manifests image archives controlplane bin/race/e2e.test

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/unschedwatch

demo:
	cd test && go run ./cmd/demo

# "make lint" has govet, so the tests do without. With -j the three run side by side,
# and those that only need CPU give way to the one that waits for servers, so they may take as long.
test: test-e2e test-unit test-fit

test-unit:
	nice go test -vet=off -race -timeout 30m ./...

# The comparison has one goroutine of ours, so it does without the race detector.
test-fit:
	cd test && nice go test -vet=off -timeout 30m ./plugins

# Fetched first, because go test would hide the notice of a long build.
controlplane:
	cd test && go run ./cmd/fetch

test-e2e: controlplane
	cd test && go test -vet=off -race -count=1 -p 1 -parallel 6 -timeout 30m $(SUITES)

bin/race/e2e.test:
	cd test && go test -vet=off -race -c -o ../bin/race/ ./e2e

# Schedulers answer a reset differently before 1.32, and a nudge from 1.33. 1.25 has
# the oldest wordings. 1.31 is the oldest that the model is compared with.
scheduler_tests := AnswersAReset|AnswersANudge|Causes|DiffersFromTheModel
test-older: bin/race/e2e.test
	cd test/e2e && UNSCHEDWATCH_K8S=1.32 ../../bin/race/e2e.test -test.timeout 15m -test.run '^TestScheduler($(scheduler_tests))$$'
	cd test/e2e && UNSCHEDWATCH_K8S=1.31 ../../bin/race/e2e.test -test.timeout 15m -test.run '^TestScheduler($(scheduler_tests)|AgreesWithTheModel)$$'
	cd test/e2e && UNSCHEDWATCH_K8S=1.25 ../../bin/race/e2e.test -test.timeout 15m -test.run '^TestScheduler($(scheduler_tests))$$'

# Each suite of each version is a job, so that "make -j" can run them side by side.
matrix_jobs := $(foreach version,$(MATRIX),e2e/$(version) soak/$(version))
.PHONY: $(matrix_jobs)
test-matrix: $(matrix_jobs)

$(matrix_jobs):
	UNSCHEDWATCH_K8S=$(@F) $(MAKE) test-e2e SUITES=./$(@D)

agreement:
	cd test && go test -count=1 -v -timeout 60m ./plugins -args -pairs 1000000 -fixes 6000

incidents: controlplane
	cd test && go test -count=1 -v -parallel 10 -timeout 90m ./e2e -run 'VerifiedFixes|WhatApplyingBrings' -args -incidents 200 -manifests 200

drains: controlplane
	cd test && go test -count=1 -v -parallel 16 -timeout 120m ./e2e -run 'PlanForesees|ItemsOfCheck' -args -clusters 7 -drains 200 -losses 30 -upgrades 30 -checks 10 -first-seed 1000

preemptions: controlplane
	cd test && go test -count=1 -v -parallel 4 -timeout 30m ./e2e -run PreemptsAsPlanned -args -preemptions 200

# Karpenter and Kueue listen on every interface, so their tests run in a network namespace that has only loopback.
isolated := -exec $(CURDIR)/test/isolated
module_dir = $$(go mod download -json $(1) | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
# SAVE=1 renews the snapshots that "make test" judges.
save := $(if $(SAVE),-save-states $(CURDIR)/testdata/autoscalers)

karpenter: controlplane
	GOBIN=$(CURDIR)/bin/karpenter go install sigs.k8s.io/karpenter/kwok@$(KARPENTER)
	cd test && go test $(isolated) -count=1 -v -parallel 6 -timeout 60m ./e2e -run '^TestKarpenter' -args $(save) \
		-karpenter $(CURDIR)/bin/karpenter/kwok -karpenter-module $(call module_dir,sigs.k8s.io/karpenter@$(KARPENTER))

kueue: controlplane
	GOBIN=$(CURDIR)/bin/kueue go install sigs.k8s.io/kueue/cmd/kueue@$(KUEUE)
	cd test && go test $(isolated) -count=1 -v -parallel 4 -timeout 30m ./e2e -run '^TestKueue' -args $(save) \
		-kueue $(CURDIR)/bin/kueue/kueue -kueue-module $(call module_dir,sigs.k8s.io/kueue@$(KUEUE))

cluster-autoscaler: controlplane
	@test -x "$(AUTOSCALER)" || { echo "Set AUTOSCALER to a Cluster Autoscaler that has the provider kwok and our wiring: see docs/autoscalers.md."; exit 2; }
	cd test && go test -count=1 -v -parallel 10 -timeout 60m ./e2e -run 'ClusterAutoscaler' -args $(save) -cluster-autoscaler $(abspath $(AUTOSCALER))

mutants:
	test/plugins/mutate

soak: controlplane
	cd test && go test -count=1 -v -timeout 90m ./soak -args -resets 10000 -kills 50 -steady 5m -runs 120

fuzz:
	go test ./explain -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/source/dump -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 5s
	go test ./internal/kube/wire -run '^$$' -fuzz FuzzReadList -fuzztime $(FUZZTIME)

bench:
	cd test && UNSCHEDWATCH_K8S=$${UNSCHEDWATCH_K8S:-1.37} go run ./cmd/bench $(BENCHFLAGS)

bench-go:
	go test -run '^$$' -bench . -benchmem ./...

lint:
	golangci-lint run ./...
	cd test && golangci-lint run ./...

apidiff:
	.ci/apidiff

pinned:
	.ci/pinned $(PINNED)

manifests:
	deploy/render.sh

image:
	VERSION=$(VERSION) ko build --bare --tags $(VERSION) $(KOFLAGS) ./cmd/unschedwatch

archives:
	goreleaser release --snapshot --clean
