migration "github-namespace" {
  revision = 1
  summary  = "The state names hashicorp/github, and the configuration integrations/github"
  effect   = "lasting"
  phase    = "structure"
  subject  = "provider"
  symptom  = "`terraform init` installs hashicorp/github beside integrations/github"
  errors   = ["this provider has moved to integrations/github"]
  links    = ["https://github.com/integrations/terraform-provider-github/issues/696"]

  why = <<-EOT
    The github provider has moved to the namespace integrations. As long as the state names the old one, Terraform
    installs both, and fails where a mirror has only the new one. The patch writes the new source, and keeps the alias.
  EOT

  caution = <<-EOT
    A module without its own required_providers still means hashicorp/github, and the next apply would bring that back.
    Its resources are left until it has one. While both sources can be installed, `terraform apply` makes the same change.
  EOT

  proven = <<-EOT
    With github 5.45.0 against a mock of GitHub, a state with the old source stops the plan, which has no change after
    the patch.
  EOT

  next = "Run `terraform init`, which drops hashicorp/github from the lock file, and then `terraform plan`."

  needs "configuration" {}

  match {
    providers = ["hashicorp/github"]
    types     = ["github_*"]
    mode      = "any"
    when      = known(provider_use.configured) && try(endswith(provider_use.configured, "/integrations/github"), false)
  }

  edit {
    field = provider
    set   = provider_use.configured
  }

  confirm {
    because = "the configuration gives the resource ${provider_use.configured}"
  }

  test "the source changes, and the alias stays" {
    verdict         = "confirmed"
    config          = "terraform {\n  required_providers {\n    github = { source = \"integrations/github\" }\n  }\n}\nresource \"github_team\" \"test\" {}"
    resources       = [{ type = "github_team", provider = "provider[\"registry.terraform.io/hashicorp/github\"].ops" }]
    after_resources = [{ type = "github_team", provider = "provider[\"registry.terraform.io/integrations/github\"].ops" }]
  }

  test "a module without required_providers would bring the old one back" {
    config    = "resource \"github_team\" \"test\" {}"
    resources = [{ type = "github_team" }]
  }
}
