package cluster

import (
	"crypto/rand"
	"errors"
	"net"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// One certificate serves the API server and the kubelets, and is the clients' authority.
const (
	certFile       = stateDir + "/server.crt"
	keyFile        = stateDir + "/server.key"
	signingKeyFile = stateDir + "/signing.key"
	tokensFile     = stateDir + "/tokens.csv"
)

// writeCredentials makes the cluster's keys, and returns the administrator's configuration.
func writeCredentials() (*rest.Config, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(HubIP, []net.IP{net.ParseIP(apiServiceIP)}, nil)
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:            "https://" + HubIP,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAFile: certFile},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	return config, errors.Join(
		os.WriteFile(certFile, certificate, 0o644),
		os.WriteFile(keyFile, key, 0o600),
		os.WriteFile(signingKeyFile, signingKey, 0o600),
		os.WriteFile(tokensFile, []byte(config.BearerToken+",admin,1,system:masters\n"), 0o600),
		WriteKubeconfig(Kubeconfig, config, "default"),
	)
}

// WriteKubeconfig saves a configuration's server, authority and token, with a default namespace.
func WriteKubeconfig(file string, config *rest.Config, namespace string) error {
	const name = "test"
	return clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*api.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: config.BearerToken}},
	}, file)
}
