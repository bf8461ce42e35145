migration "aws-cognito-generate-secret" {
  revision = 1
  summary  = "An imported Cognito client would be replaced for generate_secret"
  effect   = "lasting"
  phase    = "values"
  symptom  = "generate_secret forces the replacement of an aws_cognito_user_pool_client after an import"
  links    = ["https://github.com/hashicorp/terraform-provider-aws/issues/20298"]

  why = <<-EOT
    AWS never returns generate_secret, so an import stores null. With `generate_secret = true` in the configuration,
    the plan then replaces the client, and with it the secret. The patch stores true.
  EOT

  caution = "A client that has no secret must be replaced to get one, so it is left."
  proven  = "With aws 6.46.0 against moto, the plan replaces an imported client before the patch, and keeps it afterwards."
  next    = "Run `terraform plan`: it should keep the client."

  locals {
    is_unset = try(self.generate_secret, null) == null && can(coalesce(self.client_secret))
    wanted   = known(planned) ? planned : configured
  }

  needs "configuration" {
    when = local.is_unset
  }

  match {
    providers = ["hashicorp/aws"]
    types     = ["aws_cognito_user_pool_client"]
    when      = local.is_unset
  }

  edit {
    at            = [generate_secret]
    allow_missing = true
    set           = local.wanted
  }

  rule_out {
    when    = local.wanted != true || ignored
    because = "the configuration does not ask for a secret, or ignores the change"
  }

  confirm {
    because = "the client has a secret, and the configuration asks for one"
  }

  test "true is stored" {
    verdict = "confirmed"
    config  = "generate_secret = true"
    before  = { generate_secret = null, client_secret = "example" }
    after   = { generate_secret = true, client_secret = "example" }
  }

  test "a client without a secret is to get one" {
    config = "generate_secret = true"
    before = { generate_secret = null, client_secret = "" }
  }

  test "the configuration does not set it" {
    config = "name = \"app\""
    before = { generate_secret = null, client_secret = "example" }
  }

  test "the change is ignored" {
    config = "generate_secret = true\nlifecycle {\n  ignore_changes = [generate_secret]\n}"
    before = { generate_secret = null, client_secret = "example" }
  }
}
