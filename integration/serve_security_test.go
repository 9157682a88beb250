package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// selfSigned returns a certificate for 127.0.0.1 and its key as PEM, and settings that present and trust only it.
func selfSigned(t *testing.T) (certPEM, keyPEM string, settings *tls.Config) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(cert, key)
	check(err)
	pool := x509.NewCertPool()
	pool.AddCert(pair.Leaf)
	return string(cert), string(key), &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool}
}

func TestServeWithCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	cert, key, secure := selfSigned(t)
	external := natstest.Start(t, func(o *server.Options) {
		o.Username, o.Password = "cepd", "nats-secret"
		o.TLSConfig = secure.Clone()
		o.TLSVerify = true
		o.TLSTimeout = 10
		o.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
	})
	settings := `
nats: {user: cepd, password: nats-secret, tls: {ca: cert.pem, cert: cert.pem, key: key.pem}}
http: {token: http-secret, tls: {cert: cert.pem, key: key.pem}}`
	dir := folderWith(t, map[string]string{
		"cert.pem": cert, "key.pem": key, "rules.yaml": everyRule,
		"cepd.yaml": settings, "wrong.yaml": strings.Replace(settings, "nats-secret", "wrong-secret", 1),
	})
	refused := startProcess(t, dir, "serve", "--http", "127.0.0.1:0", "--nats", external.URL, "--config", "wrong.yaml")
	refused.awaitOutput("(?i)cannot connect to NATS .*authorization violation")

	s := startServe(t, dir, append([]string{"--nats", external.URL, "--config", "cepd.yaml"}, promptly...)...)
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: secure}}
	for path, want := range map[string]int{"/readyz": http.StatusOK, "/v1/status": http.StatusUnauthorized} {
		if code, reply := s.request(http.MethodGet, path, ""); code != want {
			t.Errorf("%s without the token: %d %s", path, code, reply)
		}
	}
	s.token = "http-secret"
	s.post("", `{"user":"ann"}`)
	wantKeys(t, s.awaitRecords("", 1), "ann")
	s.stop()
	if logs := s.output.String() + refused.output.String(); strings.Contains(logs, "-secret") {
		t.Errorf("a secret is in the log: %s", logs)
	}
}

func TestEmbeddedNATSAsksForItsToken(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"cepd.yaml": "nats: {token: s3cret}"}), "--config", "cepd.yaml")
	if nc, err := nats.Connect(s.natsURL); err == nil {
		nc.Close()
		t.Error("a client without the token got in")
	}
	natstest.Publish(t, natstest.Connect(t, s.natsURL, nats.Token("s3cret")), "events.x", "{}")
	s.awaitPosition(1)
}
