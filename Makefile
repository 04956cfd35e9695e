GOLANGCI_LINT := v2.15.0
LINTER := bin/golangci-lint-$(GOLANGCI_LINT)

# The packages whose tests exercise concurrency.
CONCURRENT := . ./sim/archived ./sim/clustered ./sim/conformance ./sim/crash ./actors/... ./journal/... ./readers

.PHONY: build dist test test-browser test-archive test-cluster test-bench race sim sim-cluster kill kill-archive kill-server kill-cluster bench proto fuzz lint nocgo

build:
	go build -o bin/leat ./cmd/leat

# The archive is for this machine's system, since DuckDB needs cgo. Go takes the version that
# `leat version` prints from the checkout's tag or commit. The archive has the licences and notices
# of every module that is linked in. Go's own are those of x/sys, as not every GOROOT has a copy.
DIST = leat-$(shell go env GOOS)-$(shell go env GOARCH)
NOTICES = dist/$(DIST)/third-party
dist:
	rm -rf dist/$(DIST)
	CGO_ENABLED=1 go build -buildvcs=auto -ldflags '-s -w' -o dist/$(DIST)/ ./cmd/leat
	cp LICENSE README.md CHANGELOG.md dist/$(DIST)
	find docs -name "*.md" -o -name "*.png" | tar -cf - -T - | tar -xf - -C dist/$(DIST)
	CGO_ENABLED=1 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/leat | sort -u | \
	while read -r module dir; do \
		files=$$(cd "$$dir" && find . -type f | grep -iE '/(licen[cs]e|copying|notice|patents)(\.txt|\.md)?$$') || { echo "$$module has no licence file"; exit 1; }; \
		for file in $$files; do \
			to=$(NOTICES)/$$module/$$file; mkdir -p "$${to%/*}" && cat "$$dir/$$file" >"$$to" || exit 1; \
		done; \
	done
	mkdir $(NOTICES)/go && cp $(NOTICES)/golang.org/x/sys/LICENSE $(NOTICES)/golang.org/x/sys/PATENTS $(NOTICES)/go
	tar -czf dist/$(DIST).tar.gz -C dist $(DIST)

test:
	go test ./...

# The console, in the chromium that is on PATH, and behind nginx. That may be where Debian or .ci/run has put it.
test-browser: export PATH := $(PATH):/usr/sbin:$(CURDIR)/bin/nginx/usr/sbin
test-browser:
	@command -v nginx >/dev/null || { echo "nginx is not on PATH: install it, or let .ci/run unpack it in bin/" >&2; exit 1; }
	go test -tags browser -count 1 -timeout 20m ./actors/web/internal/console

# The tests that need an S3 service or pyiceberg. Their names have S3 or Pyiceberg in them.
test-archive:
	.ci/with-s3 go test -count 1 -timeout 20m -run 'S3|Pyiceberg' ./...

# The conformance tests, with a follower of a cluster in place of the three ways to reach a lone store.
test-cluster:
	LEAT_TEST_CLUSTER=1 go test -count 1 -timeout 30m ./sim/conformance

test-bench:
	cd cmd/leat-bench && go test .

race:
	go test -race -timeout 40m $(CONCURRENT)

SEEDS ?= 10000
sim:
	CGO_ENABLED=0 go run ./cmd/leat-sim --seeds $(SEEDS)

CLUSTER_SEEDS ?= 20000
sim-cluster:
	CGO_ENABLED=0 go run ./cmd/leat-sim --cluster --seeds $(CLUSTER_SEEDS)

KILLS ?= 200
KILL_SEED ?= 0
kill:
	go test ./sim/crash -count 1 -timeout 0 -v -run '^TestAKillLosesNothingAcknowledged$$' -kills $(KILLS) -kill-seed $(KILL_SEED)

ARCHIVE_KILLS ?= 100
kill-archive:
	go test ./sim/crash -count 1 -timeout 0 -v -run '^TestALostDiskLosesOnlyWhatWasNotShipped$$' -archive-kills $(ARCHIVE_KILLS) -kill-seed $(KILL_SEED)

SERVER_KILLS ?= 50
kill-server:
	go test ./cmd/leat -count 1 -timeout 0 -v -run '^TestKillsAndCutsNeitherLoseNorRepeatARow$$' -kills $(SERVER_KILLS)

CLUSTER_FAULTS ?= 200
kill-cluster:
	go test ./sim/crash -count 1 -timeout 0 -v -run '^TestFaultsLeaveAClustersHistoryLinearizable$$' -cluster-faults $(CLUSTER_FAULTS) -kill-seed $(KILL_SEED)

# For example: make bench BENCH='--case replay --json'
bench:
	cd cmd/leat-bench && go build -o ../../bin/leat-bench .
	bin/leat-bench $(BENCH)

# It needs protoc.
proto:
	GOBIN=$(CURDIR)/bin go install google.golang.org/protobuf/cmd/protoc-gen-go
	cd messages/wire && protoc --plugin=$(CURDIR)/bin/protoc-gen-go --go_out=. --go_opt=paths=source_relative leat.proto
	cd journal/op/internal/oppb && protoc --plugin=$(CURDIR)/bin/protoc-gen-go --go_out=. --go_opt=paths=source_relative op.proto
	cd actors/cluster/peerpb && protoc --plugin=$(CURDIR)/bin/protoc-gen-go --go_out=. --go_opt=paths=source_relative \
		-I . -I $(CURDIR)/messages/wire -I "$$(go list -m -f '{{.Dir}}' go.etcd.io/raft/v3)/raftpb" leatpeer.proto

# Go fuzzes one target at a time. All of them run, even after one has failed.
FUZZTIME ?= 10s
FUZZ_PACKAGES ?= ./...
fuzz:
	@failed=; for dir in $$(go list -f '{{.Dir}}' $(FUZZ_PACKAGES)); do \
		for target in $$(sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' "$$dir"/*.go); do \
			echo "$$target in $$dir"; \
			go test "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x || failed="$$failed $$target"; \
		done; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# Everything but local SQL works without cgo.
nocgo:
	CGO_ENABLED=0 go build ./...
	CGO_ENABLED=0 go vet ./...

lint: $(LINTER)
	go vet ./...
	$(LINTER) run --timeout 20m ./...
	cd cmd/leat-bench && go vet ./... && $(CURDIR)/$(LINTER) run --timeout 20m ./...

$(LINTER):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)
	mv bin/golangci-lint $@
