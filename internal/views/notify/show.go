package notify

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/godbus/dbus/v5"
)

const (
	service = "org.freedesktop.Notifications"
	object  = "/org/freedesktop/Notifications"

	busVariable, busPrefix = "DBUS_SESSION_BUS_ADDRESS", "unix:path="
)

// Show reads one notice, and shows it on the desktop of the calling user.
func Show(ctx context.Context, input io.Reader) error {
	var notice Notice
	if err := json.NewDecoder(input).Decode(&notice); err != nil {
		return err
	}
	bus, err := dbus.ConnectSessionBus(dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	_, err = notify(ctx, bus.Object(service, object), notice.Title, notice.Body, nil)
	return err
}

// notify shows a notification, and returns its id. actions has the key and the label of each button. One with buttons
// stays until it is closed.
func notify(ctx context.Context, server dbus.BusObject, title, body string, actions []string) (id uint32, err error) {
	// A body is markup, and parts of it are an agent's words.
	body = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(body)
	const replaces, defaultExpiry, never, critical = uint32(0), int32(-1), int32(0), byte(2)
	expiry, hints := defaultExpiry, map[string]dbus.Variant{}
	if len(actions) > 0 {
		expiry, hints["urgency"] = never, dbus.MakeVariant(critical)
	}
	err = server.CallWithContext(ctx, service+".Notify", 0, "VIGIL", replaces, "security-high", title, body, actions, hints, expiry).Store(&id)
	return id, err
}
