terraform {
  encryption {
    key_provider "pbkdf2" "team" {
      passphrase    = "a made-up passphrase for samples"
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "team" {
      keys = key_provider.pbkdf2.team
    }
    state {
      method   = method.aes_gcm.team
      enforced = true
    }
  }
}

resource "terraform_data" "db" {
  input = sensitive("FAKE-sp-secret-0000")
}

resource "terraform_data" "web" {
  input = "one"
}
