package testbed

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Certs are the PEM files of a new authority, and of a loopback server and a client that it vouches for.
type Certs struct {
	CA                    string
	ServerCert, ServerKey string
	ServerBundle          string // key and certificate in one file, as Kafka wants them
	ClientCert, ClientKey string
}

// NewCerts writes the files in dir.
func NewCerts(dir string) (*Certs, error) {
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Tailrace test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	server, serverErr := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, ca)
	client, clientErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, ca)
	if err := cmp.Or(serverErr, clientErr); err != nil {
		return nil, err
	}
	write := func(name string, text []byte) string {
		path := filepath.Join(dir, name)
		err = cmp.Or(err, os.WriteFile(path, text, 0o600))
		return path
	}
	certs := &Certs{
		CA:         write("ca.pem", ca.certPEM),
		ServerCert: write("server.pem", server.certPEM), ServerKey: write("server-key.pem", server.keyPEM),
		ServerBundle: write("server-bundle.pem", slices.Concat(server.keyPEM, server.certPEM)),
		ClientCert:   write("client.pem", client.certPEM), ClientKey: write("client-key.pem", client.keyPEM),
	}
	return certs, err
}

type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes a key and its certificate, which signs itself if there is no issuer.
func issue(template *x509.Certificate, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	id := &identity{cert: template, key: key}
	issuer = cmp.Or(issuer, id)
	cert, certErr := x509.CreateCertificate(rand.Reader, template, issuer.cert, &key.PublicKey, issuer.key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	id.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	id.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	return id, cmp.Or(certErr, keyErr)
}
