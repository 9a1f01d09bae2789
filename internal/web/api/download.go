package api

import (
	"mime"
	"net/http"

	"github.com/sparklog/sparklog/internal/apps"
)

// download sends the files of one attempt, or of all if none is named.
func (h handler) download(w http.ResponseWriter, r *http.Request, app *apps.Application, attemptID string) error {
	name, attempts := "eventLogs-"+app.ID, app.Attempts
	if attemptID != "" {
		name, attempts = name+"-"+attemptID, []*apps.Attempt{app.Attempt(attemptID)}
	}
	archive := &attachment{response: w, name: name + ".zip"}
	err := h.provider.WriteLogs(r.Context(), archive, attempts)
	if err != nil && archive.begun {
		h.logger.Warn("a download failed", "application", app.ID, "error", err)
		panic(http.ErrAbortHandler) // so that the client does not take half a zip for the whole
	}
	return err
}

// attachment sets its headers late, so that an error before the first byte is not saved as a zip.
type attachment struct {
	response http.ResponseWriter
	name     string
	begun    bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.response.Header().Set("Content-Type", "application/octet-stream")
		a.response.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.response.Write(p)
}
