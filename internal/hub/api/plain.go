package api

import (
	"net/http"
	"strings"
)

// Guard lets only callers with a verb reach a handler that is not part of the API.
func (a *API) Guard(verb Verb, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := authenticate(r.Context(), a.authenticator, r.Header.Get("Authorization"))
		if err == nil {
			err = c.identity.Require(verb, Everywhere)
		}
		if err != nil {
			a.refusal(r.Context(), r.Pattern, err).Write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// unrouted answers in JSON what mux would answer in plain text.
func unrouted(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != r.Pattern {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			Errorf(http.StatusNotFound, "the hub has no such route; /openapi.json lists them").Write(w)
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		Errorf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or ")).Write(w)
	}
}
