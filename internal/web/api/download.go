package api

import (
	"mime"
	"net/http"

	"github.com/sparklog/sparklog/internal/apps"
)

// download sends the attempts' files as a zip. The name, which is made of their ids, goes into the zip's own.
func (h handler) download(w http.ResponseWriter, r *http.Request, name string, attempts []*apps.Attempt) error {
	archive := &attachment{response: w, name: "eventLogs-" + name + ".zip"}
	err := h.provider.WriteLogs(r.Context(), archive, attempts)
	if err != nil && archive.begun {
		h.logger.Warn("a download failed", "application", attempts[0].ID, "error", err)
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
