package eventlog

import (
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/redact"
)

// RedactLine hides the secrets in one event's JSON, exactly as the [EventLoggingListener] does: secret
// settings, and credentials inside any string, whether or not the event's type is known. Nothing else changes.
// A line with nothing to hide, or one already redacted, is itself the result. line is never modified.
//
// A damaged line that may hold a secret is cut at the damage, since keys can no
// longer be told from values. A fragment that has lost its start cannot be redacted.
func RedactLine(line []byte, r *conf.Redactor) []byte { return redact.Line(line, r) }
