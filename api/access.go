package api

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// guard returns middleware that refuses a request if check returns an error.
func guard(check func(http.ResponseWriter, *http.Request) error) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := check(w, r); err != nil {
				writeError(w, err)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// refuseForeign keeps web pages from using a browser on this machine to reach the API.
func refuseForeign(next http.Handler) http.Handler {
	return guard(func(_ http.ResponseWriter, r *http.Request) error {
		if !isLoopbackHost(r.Host) {
			return Refusal{Status: http.StatusForbidden, Detail: "on a loopback address, Host must be localhost or a loopback address"}
		}
		if origin := r.Header.Get("Origin"); origin != "" {
			if page, err := url.Parse(origin); err != nil || !strings.EqualFold(page.Host, r.Host) {
				return Refusal{Status: http.StatusForbidden, Detail: "requests from pages of another origin are refused"}
			}
		}
		return nil
	})(next)
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
