from projects import features


class CertificationConfig(features.FeatureApp):
    name = "certification"
    default = True
