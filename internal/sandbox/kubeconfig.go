package sandbox

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

type kubeContext struct {
	name   string
	config *rest.Config
}

// writeKubeconfig writes a file of mode 0600 whose first context is current.
func writeKubeconfig(path string, contexts ...kubeContext) error {
	file := api.NewConfig()
	file.CurrentContext = contexts[0].name
	for _, c := range contexts {
		file.Clusters[c.name] = &api.Cluster{Server: c.config.Host, CertificateAuthorityData: c.config.CAData}
		file.AuthInfos[c.name] = &api.AuthInfo{ClientCertificateData: c.config.CertData, ClientKeyData: c.config.KeyData}
		file.Contexts[c.name] = &api.Context{Cluster: c.name, AuthInfo: c.name}
	}
	return clientcmd.WriteToFile(*file, path)
}
