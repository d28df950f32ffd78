# What the projects of the day of work depend on, at the versions and hashes in their lockfiles.
# It is large, so `make stage` leaves it out.
DAY := e2e/testdata/day

TOOLS += gh openssh-sftp-server pyflakes3 python3-dotenv python3-flask python3-pytest python3-requests python3-venv rsync

.PHONY: day day-packages

test: day

# Installing waits for the network and compiling for the CPU, so they run side by side.
day: tools $(STAGE)/rig/gocache
	@$(MAKE) -s -j4 day-packages

day-packages: $(foreach project,billing dashboard storefront uptime,$(STAGE)/day/$(project).lock)

# A copy of the lockfile tells what is installed, so that a checkout which only touches it costs nothing.
$(STAGE)/day/%.lock: $(DAY)/%/package-lock.json
	cmp -s $< '$@' || { rm -rf '$@' '$(@D)/$*' && mkdir -p '$(@D)/$*' && cp $(<D)/package.json $< '$(@D)/$*' && \
		cd '$(@D)/$*' && npm ci --silent --no-audit --no-fund --ignore-scripts --include=dev; }
	@cp $< '$@'

# A Go project's modules, and a build cache as warm as its owner's would be.
$(STAGE)/day/%.lock: $(DAY)/%/go.sum
	mkdir -p '$(@D)/$*' && cp -ru '$(STAGE)/rig/gocache/.' '$(@D)/$*/go-build'
	cd $(<D) && export GOMODCACHE='$(@D)/$*/mod' GOCACHE='$(@D)/$*/go-build' GOFLAGS='-modcacherw -buildvcs=false' && \
		$(GO) vet . && $(GO) test -run '^$$' . >/dev/null
	@cp $< '$@'
