# The scenario homes/nat sets up translation and routes in its box.
.PHONY: nat-tools
test: nat-tools
nat-tools:
	@hack/need nftables iproute2
