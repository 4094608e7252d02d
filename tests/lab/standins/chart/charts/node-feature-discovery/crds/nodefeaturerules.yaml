---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturerules.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  scope: Cluster
  names: {kind: NodeFeatureRule, plural: nodefeaturerules, singular: nodefeaturerule}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [rules]
              properties:
                rules:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      labels: {type: object, additionalProperties: {type: string}}
                      matchFeatures:
                        type: array
                        items:
                          type: object
                          required: [feature]
                          properties:
                            feature: {type: string}
                            matchExpressions:
                              type: object
                              additionalProperties:
                                type: object
                                required: [op]
                                properties:
                                  op: {type: string, enum: [Exists, DoesNotExist, In]}
                                  value: {type: array, items: {type: string}}
