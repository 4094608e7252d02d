---
image: {repository: "127.0.0.1:5000/nfd/node-feature-discovery"}
imagePullSecrets: []
worker: {tolerations: []}
