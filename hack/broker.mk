# The clients that the broker is tested with, beside the gateway's SDKs.
BROKER_SDKS  := @aws-sdk/client-s3@3.1200.0 stripe@23.4.0
BROKER_STAMP := $(STAGE)/client/services/$(subst /,-,$(subst $() ,+,$(BROKER_SDKS)))

TOOLS += default-jdk-headless gh python3-httpx python3-requests

.PHONY: broker-client

rig: $(BROKER_STAMP) broker-client

broker-client: | tools
	@$(BUILD) -o '$(STAGE)/rig/bin/' ./e2e/broker/request

$(BROKER_STAMP): | tools
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix '$(@D)' $(BROKER_SDKS)
	@touch '$@'
