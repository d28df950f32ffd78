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

	// A body is markup, and parts of it are an agent's words.
	body := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(notice.Body)
	const replaces, defaultExpiry = uint32(0), int32(-1)
	return bus.Object(service, object).CallWithContext(ctx, service+".Notify", 0,
		"VIGIL", replaces, "security-high", notice.Title, body, []string{}, map[string]dbus.Variant{}, defaultExpiry).Err
}
