from projects import features


class JudgingConfig(features.FeatureApp):
    name = "judging"
    default = True
